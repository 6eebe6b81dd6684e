/* Turns the kernel's own backtrace into frames. The daemon names addresses in the kernel's text
 * later. Modules and BPF programs may be gone by then, and others in their place, so they are named
 * here. */
#pragma once

#include "bpf/core/messages.h"
#include "bpf/kernel/symbols.h"

struct module_name {
    __u64 token; /* of the address, the epoch and the count of modules loaded */
    __u64 frame;
};

#define MODULE_NAME_CACHE 1024
MAP(module_names, ARRAY, __u32, struct module_name, MODULE_NAME_CACHE, 0);

/* Wakes the daemon, which names the address while the code is most likely still there. */
INLINE bool have_code_named(struct scratch *s, __u64 address)
{
    struct kernel_code_message message = {
        .code = {address, code_fingerprint(address, s->region.copy)}};
    __u64 frame = MAKE_FRAME(TAG_KERNEL_NAME, hash_add(message.code.fingerprint, modules_loaded));
    s->kernel_name.head.id = message.head.id = frame;
    if (was_sent(s, frame))
        return true;
    if (!send(s, &message.head, MESSAGE_KERNEL_CODE, sizeof(message), ROOM_FOR_STACKS, true))
        return false;
    mark_sent(s, frame);
    return true;
}

/* Leaves the frame in s->kernel_name.head.id. */
GLOBAL(name_loadable_code, __u64, address)
{
    if (!HAS(SNPRINTF))
        return have_code_named(s, address);
    struct kernel_name_message *name = &s->kernel_name;
    __u64 token = sent_token(s, hash_add(address, modules_loaded));
    __u32 index = token % MODULE_NAME_CACHE;
    struct module_name *cached = bpf_map_lookup_elem(&module_names, &index);
    if (!cached)
        return false;
    /* Mixed with the frame, the token also shows that no other CPU was writing the pair. */
    name->head.id = cached->frame;
    if ((cached->token ^ name->head.id) == token)
        return true;

    __builtin_memset(name->text, 0, sizeof(name->text));
    __u64 last = name_kernel_address(name->text, address) - 2;
    __u64 hash = hash_seed;
#pragma unroll
    for (unsigned i = 0; i < sizeof(name->text) / 8; i++)
        hash = hash_add(hash, ((__u64 *)name->text)[i]);
    __u64 frame = name->head.id = MAKE_FRAME(TAG_KERNEL_NAME, hash);
    if (!was_sent(s, frame)) {
        if (!send(s, &name->head, MESSAGE_KERNEL_NAME, sizeof(*name), ROOM_FOR_STACKS, false))
            return false;
        mark_sent(s, frame);
    }

    /* A module's symbols are searched one by one, so the answer is worth keeping. A BPF program is
     * found quickly, and nothing tells when its address passes to another. */
    OPAQUE(last);
    if (last < sizeof(name->text) && name->text[last] == ']')
        *cached = (struct module_name){token ^ frame, frame};
    return true;
}

INLINE bool add_kernel_frame(struct scratch *s, __u32 index)
{
    __u64 *frame = &s->kernel_frames[index % (MAX_KERNEL_FRAMES + 1)];
    *frame -= index > 0;
    if (*frame < kernel.text_start || *frame >= kernel.text_end) {
        if (!name_loadable_code(s, *frame))
            return false;
        *frame = s->kernel_name.head.id;
    }
    s->hash = hash_add(s->hash, *frame);
    s->kernel.depth = index + 1;
    return true;
}

LOOP(add_kernel_frames, MAX_KERNEL_FRAMES, !add_kernel_frame(s, index))

/* Sets s->key.kernel_stack from the `bytes` that a stack helper wrote to s->kernel_frames. */
GLOBAL(take_kernel_stack, long, bytes)
{
    __u32 depth = bytes > 0 ? bytes / 8UL : 0;
    s->hash = ~hash_seed;
    s->kernel.ending = !depth                       ? ENDING_NOT_WALKED
                       : depth >= MAX_KERNEL_FRAMES ? ENDING_TRUNCATED
                                                    : ENDING_COMPLETE;
    s->kernel.depth = 0;
    if (kernel.text_end) {
        add_kernel_frames(s, depth);
    } else {
        s->kernel_frames[0] = MAKE_FRAME(TAG_KERNEL, 0);
        s->kernel.depth = depth = 1;
    }
    s->key.kernel_stack =
        s->kernel.depth == depth ? send_stack(s, &s->kernel, MAX_KERNEL_FRAMES) : STACK_OVERFLOW;
    return 0;
}
