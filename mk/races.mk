# build/tsan/smolder: the program under ThreadSanitizer, for tests/e2e/test_races.py. Its calls of
# NAME go to __wrap_NAME wherever a file of tests/races/ defines that.

SANITIZE_THREADS := -O1 -g -fsanitize=thread
$(eval $(call flavour,tsan,$$(CC) $$(SANITIZE_THREADS)))

RACE_WRAPPERS := $(patsubst %.c,$(BUILD)/tsan/%.o,$(wildcard tests/races/wrap_*.c))

define link_with_wrappers
	$(call say,LINK,$@)
	$(Q)$(CC) $(SANITIZE_THREADS) -o $@ $^ $(LIB_LDLIBS) \
	    $$(nm $(RACE_WRAPPERS) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')
endef

$(BUILD)/tsan/smolder: $(BUILD)/tsan/daemon/main.o $(RACE_WRAPPERS) $(BUILD)/tsan/libsmolder.a
	$(link_with_wrappers)

$(BUILD)/tsan/mistakes: $(BUILD)/tsan/tests/races/mistakes.o $(RACE_WRAPPERS)
	$(link_with_wrappers)

test-programs: $(BUILD)/tsan/smolder $(BUILD)/tsan/mistakes

-include $(shell find $(BUILD)/tsan -name '*.d' 2>/dev/null)
