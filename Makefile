# The entry points. Each installs the Debian packages that it lacks, then works in a second make,
# which can see them. The rules are in mk/, one file for each topic.

VERSION := 0.1.0
BUILD   ?= build
PYTHON  ?= /usr/bin/python3
JOBS    ?= $(shell nproc)
# Many tests mostly wait for windows to pass.
TEST_JOBS ?= 3
TEST_MARKS := not wide

# With the programs of those packages ahead of any others of the same name.
SUBMAKE = PATH="/usr/bin:$$PATH" $(MAKE) --no-print-directory -j$(JOBS)
# BPF needs root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all run test lint clean

all: $(BUILD)/smolder

run:
	@scripts/setup.sh build
	@$(SUBMAKE) all
	@$(AS_ROOT) scripts/run.sh $(BUILD)/smolder $(RUN_FLAGS)

test:
	@scripts/setup.sh build test
	@$(SUBMAKE) test-programs
	$(AS_ROOT) $(PYTHON) -B -m pytest -n $(TEST_JOBS) --dist loadfile -m '$(TEST_MARKS)' \
	    $(PYTEST_FLAGS)

lint:
	@scripts/setup.sh build lint
	@$(SUBMAKE) lint-all

clean:
	rm -rf $(BUILD)

include mk/program.mk $(filter-out mk/program.mk mk/bpf.mk,$(wildcard mk/*.mk))
