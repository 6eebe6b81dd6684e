# `make test-debian13`: the build in a clean Debian 13 root, and its programs on each kernel's guest.

.PHONY: test-debian13
test-debian13:
	@scripts/setup.sh build cross vm
	@$(SUBMAKE) vm-programs
	$(AS_ROOT) tests/vm/debian13.sh $(BUILD) $(PYTHON) -B -m pytest $(PYTEST_FLAGS) \
	    tests/vm/test_kernels.py
