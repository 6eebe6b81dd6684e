# The sampler's BPF object, and the header that carries it into the program.

BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -O2 -g -ffreestanding -iquote . -DTARGET_$(ARCH) \
             -idirafter /usr/include/$(shell uname -m)-linux-gnu -Wall -Wextra
SKELETONS := $(GEN)/sampler.skel.h

$(GEN)/%.bpf.o: bpf/%.bpf.c
	$(call say,BPF,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MD -MP -c -o $@ $<
	$(Q)$(LLVM_STRIP) --strip-debug $@

$(GEN)/%.skel.h: $(GEN)/%.bpf.o
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf > $@
