# The program: generated sources and build/smolder.

CFLAGS     ?= -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong
CLANG      ?= clang
LLVM_STRIP ?= llvm-strip
# Ubuntu's bpftool is a script that runs the one of the running kernel's linux-tools. Any will do.
BPFTOOL    ?= $(firstword $(realpath $(wildcard /usr/lib/linux-tools/*/bpftool)) \
                  $(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
# Newer releases of protobuf-c warn against their own command.
PROTOC     ?= $(if $(shell command -v protoc),protoc,protoc-c)
PKG_CONFIG ?= pkg-config
ARCH       ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
Q          := $(if $(V),,@)
say         = $(if $(V),,@printf '  %-6s %s\n' '$(1)' '$(2)')

LIBRARIES := glib-2.0 libbpf libelf libdw libcurl libprotobuf-c zlib liblzma libmicrohttpd \
             jansson libseccomp ncursesw libdeflate libzstd
# Of those that pkg-config does not know everywhere.
OTHER_HEADERS := libiberty/demangle.h Zydis/Zydis.h
# Quiet, because the packages may be about to be installed. needs.ok tells what is missing.
LIB_CFLAGS := $(patsubst -I%,-isystem %,$(filter -I%,\
                  $(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null)))
LIB_LDLIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) \
              -liberty -lZydis -lm -pthread

GEN       := $(BUILD)/gen
WARNINGS  := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla
C_FLAGS   := -std=gnu17 -D_GNU_SOURCE -DSMOLDER_VERSION='"$(VERSION)"' -iquote . -iquote daemon \
             -isystem $(GEN) $(LIB_CFLAGS) $(WARNINGS)

include mk/bpf.mk

PROTO_SOURCES := $(patsubst proto/%.proto,$(GEN)/%.pb-c.c,$(wildcard proto/*.proto))
PAGES         := $(patsubst daemon/report/page/%,$(GEN)/%.inc,$(wildcard daemon/report/page/*.html))
GENERATED     := $(PROTO_SOURCES) $(SKELETONS) $(PAGES)
SOURCES       := $(sort $(shell find daemon symbolizer -name '*.c'))
LIB_SOURCES   := $(filter-out daemon/main.c,$(SOURCES)) $(PROTO_SOURCES)

$(GENERATED) $(SKELETONS:.skel.h=.bpf.o): | $(GEN)/needs.ok
$(GEN)/needs.ok:
	$(Q)PKG_CONFIG='$(PKG_CONFIG)' COMPILE='$(CC) $(CPPFLAGS) $(CFLAGS) $(LIB_CFLAGS)' \
	    scripts/check-build-needs.sh '$(foreach tool,CC CLANG LLVM_STRIP BPFTOOL,\
	    $(firstword $($(tool)))) protoc-gen-c' '$(LIBRARIES)' '$(OTHER_HEADERS)'
	$(Q)mkdir -p $(@D) && touch $@

# $(call flavour,DIR,COMPILER AND FLAGS) builds objects and libsmolder.a under $(BUILD)/DIR.
define flavour
$(BUILD)/$(1)/%.o: %.c | $$(GENERATED)
	$$(call say,CC,$$@)
	@mkdir -p $$(@D)
	$(Q)$(2) $$(C_FLAGS) -MD -MP -c -o $$@ $$<

$(BUILD)/$(1)/libsmolder.a: $$(LIB_SOURCES:%.c=$(BUILD)/$(1)/%.o)
	$(Q)rm -f $$@ && $$(AR) rcsT $$@ $$^
endef

$(eval $(call flavour,obj,$$(CC) $$(CPPFLAGS) $$(CFLAGS)))

$(BUILD)/smolder: $(BUILD)/obj/daemon/main.o $(BUILD)/obj/libsmolder.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

$(GEN)/%.pb-c.c $(GEN)/%.pb-c.h: proto/%.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)$(PROTOC) --proto_path=proto --c_out=$(GEN) $<

-include $(shell find $(BUILD)/obj $(BUILD)/asan $(BUILD)/fuzz $(GEN) -name '*.d' 2>/dev/null)
