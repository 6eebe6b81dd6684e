# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target. Its line "// Covers: PATTERN..."
# names the sources to instrument; whatever else it calls is linked as released.
#
#   make fuzz FUZZ=NAME FUZZ_SECONDS=600     a longer run than that of `make test`

FUZZ_FLAGS   := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_TARGETS := $(basename $(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60

$(eval $(call flavour,fuzz,$$(CLANG) $$(FUZZ_FLAGS) -fsanitize=fuzzer-no-link))

covered_by = $(wildcard $(shell sed -n 's,^// Covers: ,,p' $(1).c))

define fuzz_target
$(BUILD)/$(1): $(patsubst %.c,$(BUILD)/fuzz/%.o,$(1).c $(call covered_by,$(1))) \
               $(BUILD)/obj/libsmolder.a
	$$(call say,LINK,$$@)
	@mkdir -p $$(@D)
	$(Q)$$(CLANG) $$(FUZZ_FLAGS) -fsanitize=fuzzer -o $$@ $$^ $$(LIB_LDLIBS)
endef
$(foreach target,$(FUZZ_TARGETS),$(eval $(call fuzz_target,$(target))))

test-programs: $(FUZZ_TARGETS:%=$(BUILD)/%)

.PHONY: fuzz
fuzz:
	@scripts/setup.sh build test
	@$(SUBMAKE) $(FUZZ_TARGETS:%=$(BUILD)/%)
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTHON) -B -m pytest tests/fuzz -k '$(FUZZ)'
