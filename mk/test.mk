# Test programs. Each tests/unit/test_NAME.c is a program of its own, built with sanitizers and
# linked with the other C files of that folder. Each C file in tests/tools/ and tests/bench/ is a
# program linked with the product's code as released.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
$(eval $(call flavour,asan,$$(CC) $$(SANITIZE)))

UNIT_TESTS   := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_TESTS),$(wildcard tests/unit/*.c))

$(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/asan/%.o) \
                       $(BUILD)/asan/libsmolder.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SANITIZE) -o $@ $^ $(LIB_LDLIBS)

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/libsmolder.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

.PHONY: test-programs
test-programs: all $(patsubst %.c,$(BUILD)/%,$(UNIT_TESTS) $(wildcard tests/tools/*.c))

.PHONY: test-wide
test-wide:
	@$(MAKE) --no-print-directory test TEST_MARKS=wide

# The long form of tests/e2e/test_attribution.py.
.PHONY: test-attribution
test-attribution:
	@scripts/setup.sh build test
	@$(SUBMAKE) all
	$(AS_ROOT) env LONG_ATTRIBUTION=1 $(PYTHON) -B -m pytest -s tests/e2e/test_attribution.py \
	    $(PYTEST_FLAGS)

# The tests of sampling, with the substitute for every feature that Linux 5.10 lacks.
.PHONY: test-old-kernel
test-old-kernel:
	@scripts/setup.sh build test
	@$(SUBMAKE) test-programs
	$(AS_ROOT) env SMOLDER_WITHOUT=all $(PYTHON) -B -m pytest -n $(TEST_JOBS) --dist loadfile \
	    $(patsubst %,tests/e2e/test_%.py,failed_walks jit ledger moved_text off_cpu processes \
	    program_names python record stacks targets) $(PYTEST_FLAGS)
