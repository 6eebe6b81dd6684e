/* The memory of the process whose stack is being walked: the current one's, or a sleeper's.
 *
 * A sleeper is walked from an iterator that the daemon runs, so the only memory in reach is the
 * daemon's own. A read goes to the copy that the daemon has made there, by way of `sleepers_loans`.
 * One that has no copy yet is a miss: it is noted in `loan`, and from then on every read and every
 * message fails. The daemon lends what was missed, and the walk begins again. */
#pragma once

#include "bpf/core/state.h"

/* Set in an object of its own, so that the verifier drops all this from the other programs. */
const volatile bool walks_sleepers = false;

struct loan loan = {0};
MAP(sleepers_loans, HASH, struct lent_key, struct lent_block, MAX_LENT_BLOCKS, BPF_F_NO_PREALLOC);

/* What has been worked out since a miss may be wrong, and must not be kept for another walk. */
INLINE bool has_missed(void)
{
    return walks_sleepers && loan.is_missed;
}

/* The address of the daemon's copy, or 0. */
INLINE __u64 borrow(__u64 address, __u32 bytes)
{
    if (loan.is_missed)
        return 0;
    __u64 offset = address % STACK_BLOCK_BYTES;
    loan.key.address = address - offset;
    loan.bytes = offset + bytes;
    const struct lent_block *block = bpf_map_lookup_elem(&sleepers_loans, &loan.key);
    if (block && loan.bytes <= block->tried_bytes)
        return loan.bytes <= block->bytes ? block->copy + offset : 0;
    loan.is_missed = true;
    return 0;
}

/* The last addresses that the walk on a CPU could not read, for runtimes/absent_pages.h. A map
 * would cost the verifier another branch at every read. */
#define FAILED_READ_SLOTS 256
static struct failed_reads {
    __u64 count, addresses[ABSENT_PAGES];
} failed_reads[FAILED_READ_SLOTS] = {0};

INLINE struct failed_reads *own_failed_reads(void)
{
    return &failed_reads[bpf_get_smp_processor_id() % FAILED_READ_SLOTS];
}

INLINE bool fail_to_read(__u64 address)
{
    if (!walks_sleepers) {
        struct failed_reads *failed = own_failed_reads();
        failed->addresses[failed->count++ % ABSENT_PAGES] = address;
    }
    return false;
}

/* Returns whether it could be read. If not, `to` is zeros. */
INLINE bool read_user(void *to, __u32 bytes, __u64 address)
{
    if (walks_sleepers)
        address = borrow(address, bytes);
    return !bpf_probe_read_user(to, bytes, (void *)address) || fail_to_read(address);
}

/* Returns its length, which is less than `most`; or 0 if it cannot be read. */
INLINE __u32 read_user_string(void *to, __u32 most, __u64 address)
{
    /* Its mapping may end with its block. */
    if (walks_sleepers)
        address = borrow(address, most) ?: borrow(address, -address % STACK_BLOCK_BYTES);
    long bytes = bpf_probe_read_user_str(to, most, (void *)address);
    return bytes > 0 ? bytes - 1 : fail_to_read(address);
}

/* 0 if it cannot be read. */
INLINE __u64 read_user_word(__u64 address)
{
    __u64 word;
    read_user(&word, sizeof(word), address);
    return word;
}

GLOBAL(find_region, __u64, address)
{
    return read_region(&s->region, address);
}
