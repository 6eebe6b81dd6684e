# `make test-vm`: QEMU guests with Debian's kernels, for what must not be done to this machine.
# Each guest is a target of its own, so that they run side by side.

VM := $(BUILD)/vm
KERNEL_GUESTS := guest-6.1-arm64
VM_GUESTS := guest-debian11 $(KERNEL_GUESTS)
# Only in `make test-kernels`.
MORE_KERNEL_GUESTS := guest-5.10-arm64 guest-5.10-amd64 guest-6.1-amd64 guest-6.12-amd64 \
                      guest-like-5.15-amd64 guest-like-5.15-arm64 guest-like-rhel-8 \
                      guest-like-early-rhel-9
HOST_GUESTS := guest-hosts guest-old-hosts guest-isolation
KERNEL_TESTS := -m 'not wide'
# A guest keeps more than one processor busy.
VM_JOBS ?= $(shell echo $$(( $(JOBS) < 4 ? 2 : $(JOBS) / 2 )))
VM_PYTEST = $(AS_ROOT) $(PYTHON) -B -m pytest $(PYTEST_FLAGS)

.PHONY: test-vm test-kernels vm-programs $(VM_GUESTS) $(MORE_KERNEL_GUESTS) $(HOST_GUESTS)
test-vm:
	@scripts/setup.sh build cross package dist vm
	@$(SUBMAKE) vm-programs $(MORE_DISKS)
	@$(MAKE) --no-print-directory --keep-going --output-sync -j$(VM_JOBS) $(VM_GUESTS)

test-kernels: $(VM)/arm64-old.ok
	@$(MAKE) --no-print-directory test-vm KERNEL_TESTS= MORE_DISKS=$(VM)/amd64.ext4 \
	    VM_GUESTS='$(MORE_KERNEL_GUESTS) $(KERNEL_GUESTS) $(HOST_GUESTS)'

vm-programs: $(VM)/kernels.ok $(VM)/arm64.ext4 arm64-program

$(KERNEL_GUESTS) $(MORE_KERNEL_GUESTS): guest-%:
	$(VM_PYTEST) tests/vm/test_kernels.py -k $* $(KERNEL_TESTS)

$(HOST_GUESTS): guest-%:
	$(VM_PYTEST) tests/vm/test_$(subst -,_,$*).py

$(VM)/kernels.ok:
	$(call say,FETCH,$(VM)/kernels)
	$(Q)scripts/unpack-packages.sh bookworm amd64 $(VM)/kernels linux-image-cloud-amd64 \
	    linux-image-6.12-cloud-amd64
	$(Q)scripts/unpack-packages.sh bullseye amd64 $(VM)/kernels/old linux-image-cloud-amd64
	$(Q)touch $@

$(VM)/arm64-old.ok:
	$(call say,FETCH,$(@:.ok=))
	$(Q)scripts/unpack-packages.sh bullseye arm64 $(@:.ok=) linux-image-cloud-arm64
	$(Q)touch $@

$(VM)/amd64.ext4: tests/vm/make-disk.sh tests/vm/init.sh scripts/packages/build.txt | all
	$(call say,DISK,$@)
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --system $(BUILD)/smolder

$(VM)/arm64.ext4: tests/vm/make-disk.sh tests/vm/init.sh $(ARM64_ROOT).ok
	$(call say,DISK,$@)
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --folder $(ARM64_ROOT)
