# `make test-debian13`: the build in a clean Debian 13 root, and its programs on each kernel's guest.

.PHONY: test-debian13
test-debian13:
	@scripts/setup.sh build cross package dist vm
	@$(SUBMAKE) vm-programs $(VM)/arm64-old.ok
	$(AS_ROOT) tests/vm/debian13.sh $(BUILD) $(PYTHON) -B -m pytest $(PYTEST_FLAGS) \
	    tests/vm/test_kernels.py
