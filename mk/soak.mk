# The long form of tests/e2e/test_soak.py, which `make test` runs for half a minute.

SOAK_SECONDS ?= 1200

.PHONY: soak
soak:
	@scripts/setup.sh build test
	@$(SUBMAKE) all
	$(AS_ROOT) env SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -B -m pytest -s tests/e2e/test_soak.py
