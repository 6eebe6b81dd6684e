# `make dist`: a tarball, a .deb and an .rpm for each architecture, with a program that needs only
# glibc. This fetches what they are made of, and portable/build.mk makes those of one architecture.

DIST_ARCHES ?= amd64 arm64
DIST        := $(abspath $(BUILD))/dist
# Debian's static libraries of these are missing, or need others that have none.
DIST_SOURCES := curl libmicrohttpd zydis

.PHONY: dist
dist:
	@scripts/setup.sh build cross package dist
	@$(SUBMAKE) $(DIST_ARCHES:%=dist-%)

dist-amd64 dist-arm64: dist-%: $(DIST)/%/libraries.ok $(DIST)/%/glibc.ok $(DIST)/sources.ok
	$(Q)$(MAKE) --no-print-directory $(call built_against,$(DIST)/$*/libraries,$*) \
	    BUILD=$(BUILD)/dist/$* DIST=$(DIST) DIST_ARCH=$* \
	    RELEASE=$(BUILD)/smolder-$(VERSION)-linux-$* portable-files

$(DIST)/%/libraries.ok: scripts/packages/build.txt
	$(call say,FETCH,$(@:.ok=))
	$(Q)scripts/unpack-packages.sh bookworm $* $(@:.ok=) $(ROOT_PACKAGES) base-files \
	    libbz2-dev libnghttp2-dev libssl-dev
	$(Q)touch $@

$(DIST)/%/glibc.ok:
	$(call say,FETCH,$(@:.ok=))
	$(Q)scripts/unpack-packages.sh bullseye $* $(@:.ok=) libc6-dev libgcc-10-dev
	$(Q)touch $@

$(DIST)/sources.ok:
	$(call say,FETCH,$(@:.ok=))
	$(Q)scripts/unpack-sources.sh bookworm $(@:.ok=) $(DIST_SOURCES)
	$(Q)touch $@

ifdef DIST_ARCH
include portable/build.mk
endif
