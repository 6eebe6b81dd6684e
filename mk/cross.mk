# Builds against a root of Debian 12's packages, for either architecture, on any Debian machine.
# `make arm64` builds build/arm64/smolder, which needs those libraries to run.

CPU_amd64 := x86_64
CPU_arm64 := aarch64
ROOT_PACKAGES = $(filter %-dev,$(file <scripts/packages/build.txt)) libgcc-12-dev

# $(call built_against,ROOT,ARCH): the variables for a make that does so.
# Clang 14 warns of variables that exist for their cleanup, and of libseccomp's macros.
built_against = CC='$(CLANG) --target=$(CPU_$(2))-linux-gnu --sysroot=$(1)' \
    PKG_CONFIG='PKG_CONFIG_SYSROOT_DIR=$(1) \
        PKG_CONFIG_LIBDIR=$(1)/usr/lib/$(CPU_$(2))-linux-gnu/pkgconfig:$(1)/usr/share/pkgconfig \
        $(PKG_CONFIG)' \
    WARNINGS='$(WARNINGS) -Wno-unused-variable -Wno-missing-field-initializers'

ARM64_ROOT := $(abspath $(BUILD))/arm64-root
# With what the arm64 guest of `make test-vm` runs.
ARM64_PACKAGES = $(ROOT_PACKAGES) busybox-static linux-image-cloud-arm64 python3-minimal util-linux

.PHONY: arm64 arm64-program
arm64:
	@scripts/setup.sh build cross
	@$(SUBMAKE) arm64-program

$(ARM64_ROOT).ok: scripts/packages/build.txt
	$(call say,FETCH,$(ARM64_ROOT))
	$(Q)scripts/unpack-packages.sh bookworm arm64 $(ARM64_ROOT) $(ARM64_PACKAGES)
	$(Q)touch $@

arm64-program: $(ARM64_ROOT).ok
	$(Q)$(MAKE) --no-print-directory $(call built_against,$(ARM64_ROOT),arm64) \
	    BUILD=$(BUILD)/arm64 LDFLAGS=-fuse-ld=lld all
