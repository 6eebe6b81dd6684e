# The sampler's two BPF objects, and the headers that carry them into the program.

BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -O2 -g -ffreestanding -iquote . -DTARGET_$(ARCH) \
             -idirafter /usr/include/$(shell uname -m)-linux-gnu -Wall -Wextra \
             -ffile-prefix-map=$(CURDIR)=.
SKELETONS := $(GEN)/sampler.skel.h $(GEN)/sampler_old.skel.h $(GEN)/dialects.ok

$(GEN)/sampler_old.bpf.o: BPF_FLAGS += -DOLD_DIALECT
$(GEN)/sampler.bpf.o $(GEN)/sampler_old.bpf.o: bpf/sampler.bpf.c
	$(call say,BPF,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MD -MP -c -o $@ $<
	$(Q)$(LLVM_STRIP) --strip-debug $@

$(GEN)/%.skel.h: $(GEN)/%.bpf.o
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf > $@

# The daemon reaches the variables of either object through the first one's header.
# They stand in the same order if each has an initializer.
variables = sed -n '/struct .*__\(bss\|rodata\) {/,/^\t}/{s/_old//;p}' $(1)
$(GEN)/dialects.ok: $(GEN)/sampler.skel.h $(GEN)/sampler_old.skel.h
	$(Q)$(call variables,$<) > $@
	$(Q)test -s $@ && $(call variables,$(word 2,$^)) | diff $@ -
