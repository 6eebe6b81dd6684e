/* The names of the kernel's code, and the addresses of its symbols. */
#pragma once

#include "bpf/kernel/dialect.h"
#include "bpf/shared.h"

#define FINGERPRINT_WORDS 8

/* Only where the kernel HAS(SNPRINTF). */
INLINE long name_kernel_address(char *text, __u64 address)
{
    static const char format[] SEC(".rodata.format") = "%ps";
    return bpf_snprintf(text, KERNEL_NAME_BYTES, format, &address, sizeof(address));
}

/* Elsewhere only an iterator can name an address, so the daemon must ask a moment after the sample.
 * The address may have passed to other code by then, which the bytes around it show. */
INLINE __u64 code_fingerprint(__u64 address, __u64 words[FINGERPRINT_WORDS])
{
    bpf_probe_read_kernel(words, FINGERPRINT_WORDS * 8,
                          (void *)(address & -(FINGERPRINT_WORDS * 8)));
    __u64 hash = address;
#pragma unroll
    for (int i = 0; i < FINGERPRINT_WORDS; i++)
        hash = hash_add(hash, words[i]);
    return hash | 1;
}

/* Writes a line: "function+0x1f/0x80", with " [module]" after it, or only a number. */
INLINE void print_kernel_name(struct seq_file *out, const struct kernel_code *code)
{
    __u64 words[FINGERPRINT_WORDS];
    char format[] = {'%', 'p', 'B', '\n', 0};
    bool is_gone = code->fingerprint && code->fingerprint != code_fingerprint(code->address, words);
    /* The format is for a return address, and names the byte before it. */
    __u64 after = is_gone ? 1 : code->address + 1;
    bpf_seq_printf(out, format, sizeof(format), &after, sizeof(after));
}
