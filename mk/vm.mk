# `make test-vm`: QEMU guests with Debian's kernels, for what must not be done to this machine.

VM := $(BUILD)/vm

.PHONY: test-vm vm-programs
test-vm:
	@scripts/setup.sh build cross package vm
	@$(SUBMAKE) vm-programs
	@$(MAKE) --no-print-directory deb
	$(AS_ROOT) $(PYTHON) -B -m pytest tests/vm $(PYTEST_FLAGS)

vm-programs: all arm64-program $(VM)/amd64.ext4 $(VM)/arm64.ext4 $(VM)/kernels.ok

$(VM)/kernels.ok:
	$(call say,FETCH,$(VM)/kernels)
	$(Q)scripts/unpack-packages.sh amd64 $(VM)/kernels linux-image-cloud-amd64 \
	    linux-image-6.12-cloud-amd64
	$(Q)touch $@

$(VM)/amd64.ext4: tests/vm/make-disk.sh tests/vm/init.sh scripts/packages/build.txt | all
	$(call say,DISK,$@)
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --system $(BUILD)/smolder

$(VM)/arm64.ext4: tests/vm/make-disk.sh tests/vm/init.sh $(ARM64_ROOT).ok
	$(call say,DISK,$@)
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --folder $(ARM64_ROOT)
