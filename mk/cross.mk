# `make arm64` builds build/arm64/smolder on any Debian machine, against Debian's arm64 libraries.

ARM64_ROOT := $(abspath $(BUILD))/arm64-root
ARM64_CC   := $(CLANG) --target=aarch64-linux-gnu --sysroot=$(ARM64_ROOT)
# With what the arm64 guest of `make test-vm` runs.
ARM64_PACKAGES = $(filter %-dev,$(file <scripts/packages/build.txt)) libgcc-12-dev \
                 busybox-static linux-image-cloud-arm64 python3-minimal util-linux

.PHONY: arm64 arm64-program
arm64:
	@scripts/setup.sh build cross
	@$(SUBMAKE) arm64-program

$(ARM64_ROOT).ok: scripts/packages/build.txt
	$(call say,FETCH,$(ARM64_ROOT))
	$(Q)scripts/unpack-packages.sh bookworm arm64 $(ARM64_ROOT) $(ARM64_PACKAGES)
	$(Q)touch $@

# Clang 14 warns of variables that exist for their cleanup, and of libseccomp's macros.
arm64-program: $(ARM64_ROOT).ok
	$(Q)PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	    PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
	    $(MAKE) --no-print-directory BUILD=$(BUILD)/arm64 CC='$(ARM64_CC)' LDFLAGS=-fuse-ld=lld \
	    WARNINGS='$(WARNINGS) -Wno-unused-variable -Wno-missing-field-initializers' all
