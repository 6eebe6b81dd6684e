# `make test-vm-runtimes`: the runtimes but Python in the guests, which takes long under emulation.

RUNTIME_GUEST_PACKAGES = $(ROOT_PACKAGES) busybox-static coreutils util-linux nodejs \
                         openjdk-17-jre-headless perl php8.2-cli ruby3.1

.PHONY: test-vm-runtimes
test-vm-runtimes:
	@scripts/setup.sh build cross vm test
	@$(SUBMAKE) all arm64-program $(BUILD)/vm/kernels.ok $(BUILD)/vm/arm64-old.ok \
	    $(BUILD)/vm/runtimes-amd64.ext4 $(BUILD)/vm/runtimes-arm64.ext4
	$(VM_PYTEST) $(patsubst %,tests/vm/test_%_guests.py,java node script)

$(BUILD)/vm/runtimes-%.ext4: tests/vm/make-disk.sh tests/vm/init.sh scripts/packages/build.txt \
                             mk/vm-runtimes.mk
	$(call say,DISK,$@)
	$(Q)scripts/unpack-packages.sh bookworm $* $(@:.ext4=) $(RUNTIME_GUEST_PACKAGES)
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --folder $(@:.ext4=)
	$(Q)rm -rf $(@:.ext4=)
