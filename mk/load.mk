# Tests that take the whole machine, one at a time, for over ten minutes.

.PHONY: test-load
test-load:
	@scripts/setup.sh build test
	@$(SUBMAKE) all $(BUILD)/tests/tools/replay_capture
	$(AS_ROOT) $(PYTHON) -B -m pytest -s tests/load $(PYTEST_FLAGS)
