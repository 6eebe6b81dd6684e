# The portable program and packages of $(DIST_ARCH), in a make that mk/dist.mk has started.
#
# The program is compiled against Debian 12, and holds all its libraries but glibc. It is linked
# against Debian 11's glibc, and glibc.c supplies what is missing there or in $(OLDEST_GLIBC).

OLDEST_GLIBC := 2.26

LIBRARY_ROOT := $(DIST)/$(DIST_ARCH)/libraries
GLIBC_ROOT   := $(DIST)/$(DIST_ARCH)/glibc
OWN_ARCHIVES := $(DIST_SOURCES:%=$(BUILD)/lib/%.a)
ARCHIVES     := glib-2.0 pcre2-8 bpf dw elf protobuf-c z bz2 lzma jansson seccomp ncursesw tinfo \
                deflate zstd iberty ssl crypto nghttp2

override CFLAGS  := -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fPIE -ffunction-sections \
                    -fdata-sections
override LDFLAGS := --sysroot=$(GLIBC_ROOT) -fuse-ld=lld -pie -static-libgcc \
                    -Wl,-z,now,--gc-sections,--strip-debug,-Map=$(BUILD)/smolder.map
LIB_LDLIBS := $(ARCHIVES:%=$(LIBRARY_ROOT)/usr/lib/$(ARCH)-linux-gnu/lib%.a) \
              $(shell $(CC) -print-libgcc-file-name) -lm -ldl -pthread

$(BUILD)/smolder: $(BUILD)/obj/portable/glibc.o $(OWN_ARCHIVES)

$(BUILD)/lib/%.a: portable/build-library.sh $(DIST)/sources.ok $(LIBRARY_ROOT).ok
	$(call say,BUILD,$@)
	$(Q)+CC='$(CC)' CFLAGS='$(CFLAGS)' MAKEFLAGS='$(filter -j% --jobserver%,$(MAKEFLAGS))' \
	    $< $(DIST)/sources/$* $(LIBRARY_ROOT) $@

$(BUILD)/glibc-only.ok: $(BUILD)/smolder portable/check-needs.sh
	$(Q)portable/check-needs.sh $< $(OLDEST_GLIBC)
	$(Q)touch $@

$(BUILD)/licenses.ok: $(BUILD)/smolder portable/list-licenses.sh portable/notice.txt
	$(Q)portable/list-licenses.sh $<.map $(DIST)/sources $(LIBRARY_ROOT) $(@:.ok=)
	$(Q)touch $@

# The three formats hold the same files, each where its users expect them.
FORMATS      := tar.gz deb rpm
PLACE_tar.gz := /usr/local
PLACE_deb    := /usr
PLACE_rpm    := /usr

.PHONY: portable-files $(FORMATS:%=$(RELEASE).%)
portable-files: $(FORMATS:%=$(RELEASE).%)

$(RELEASE).deb: PLACES := UNITDIR=/lib/systemd/system
$(FORMATS:%=$(RELEASE).%): $(RELEASE).%: $(BUILD)/glibc-only.ok $(BUILD)/licenses.ok
	$(call say,PACK,$@)
	$(Q)rm -rf $(BUILD)/$*
	$(Q)$(MAKE) --silent install-files DESTDIR=$(BUILD)/$*/tree PREFIX=$(PLACE_$*) $(PLACES)
	$(Q)mkdir -p $(BUILD)/$*/tree$(PLACE_$*)/share/doc/smolder
	$(Q)cp -r $(BUILD)/licenses LICENSE CHANGELOG.md docs/*.md \
	    $(BUILD)/$*/tree$(PLACE_$*)/share/doc/smolder
	$(Q)portable/pack.sh $(BUILD)/$* $(VERSION) $(DIST_ARCH) $(CPU_$(DIST_ARCH)) $(OLDEST_GLIBC) $@
