# The guests that run the files of `make dist`. `make test-vm` has the .deb in Debian 11, and
# `make test-dist` has the rest too.

DIST_GUESTS := guest-debian11 guest-debian13 guest-debian12 guest-formats
DIST_DISKS  := $(BUILD)/vm/bullseye.ext4 $(BUILD)/vm/trixie.ext4

.PHONY: test-dist $(DIST_GUESTS)
test-dist: deb
	@scripts/setup.sh build cross package dist vm
	@$(SUBMAKE) vm-programs $(VM)/amd64.ext4 $(DIST_DISKS) dist-arm64 $(VM)/bullseye-arm64.ext4
	@$(MAKE) --no-print-directory --keep-going --output-sync -j$(VM_JOBS) $(DIST_GUESTS)

vm-programs: dist-amd64 $(BUILD)/vm/bullseye.ext4

# The files are inspected beside the first guest.
guest-debian11: ALSO := tests/vm/test_release.py
guest-debian11 guest-debian12 guest-debian13: guest-%:
	$(VM_PYTEST) $(ALSO) tests/vm/test_package.py -k '$* or test_release and not arm64'

guest-formats:
	$(VM_PYTEST) tests/vm/test_formats.py tests/vm/test_release.py -k 'test_formats or arm64'

$(BUILD)/vm/bullseye.ext4: ALSO := rpm
$(DIST_DISKS): $(BUILD)/vm/%.ext4: tests/vm/make-disk.sh tests/vm/init.sh
	$(call say,DISK,$@)
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --release $* $(ALSO)

# Debian 11's BusyBox lacks base64.
$(BUILD)/vm/bullseye-arm64.ext4: tests/vm/make-disk.sh tests/vm/init.sh $(ARM64_ROOT).ok
	$(call say,DISK,$@)
	$(Q)scripts/unpack-packages.sh bullseye arm64 $(basename $@) libc6
	$(Q)install -D $(ARM64_ROOT)/bin/busybox $(basename $@)/bin/busybox
	$(Q)$(AS_ROOT) tests/vm/make-disk.sh $@ --folder $(basename $@)
