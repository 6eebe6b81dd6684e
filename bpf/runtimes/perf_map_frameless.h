/* Generated code keeps a frame pointer, but not at every instruction: not in a prologue, an
 * epilogue or a stub. A frame-pointer step from there would skip the caller and look whole. These
 * places are told by the bytes around the instruction, on x86-64.
 *
 * Bytes can mislead, and so can a return address that an earlier call left on the stack. So the
 * caller must also check that there is one where these functions say. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define FRAMELESS_INLINE static inline __attribute__((always_inline))

#ifdef TARGET_x86_64
#define FRAMELESS_IS_KNOWN true
#else
#define FRAMELESS_IS_KNOWN false
#endif

#define CODE_BEFORE 16
#define CODE_AFTER 48
#define VIRTUAL_CALL_BYTES 15

#define X86_PUSH_FP 0x55
#define X86_POP_FP 0x5d
#define X86_FP_FROM_SP 0x4889e5 /* mov %rsp,%rbp has two encodings */
#define X86_FP_FROM_SP_TOO 0x488bec
#define X86_CALL 0xe8
#define X86_RETURN 0xc3
#define X86_RETURN_AND_DROP 0xc2

struct code_window {
    __u8 bytes[CODE_BEFORE + CODE_AFTER]; /* the instruction starts at CODE_BEFORE */
};

FRAMELESS_INLINE bool sets_frame_pointer(const __u8 *code)
{
    __u32 three = code[0] << 16 | code[1] << 8 | code[2];
    return three == X86_FP_FROM_SP || three == X86_FP_FROM_SP_TOO;
}

/* How far above SP the return address is while HotSpot builds a frame in this way, or -1:
 *     sub $N,%rsp;  mov %rbp,N-8(%rsp);  mov %rsp,%rbp;  add $N-8,%rbp */
FRAMELESS_INLINE int in_hotspot_prologue(const __u8 *at)
{
    const __u8 *save = sets_frame_pointer(at - 3) ? at - 8 : sets_frame_pointer(at) ? at - 5 : at;
    bool saves_fp = save[0] == 0x48 && save[1] == 0x89 && save[2] == 0x6c && save[3] == 0x24;
    return saves_fp && sets_frame_pointer(save + 5) ? save[4] + 8 : -1;
}

/* How far above SP the return address is where the instruction is half-way through a prologue, or
 * else 0, which is where it is if there is no frame at all. */
FRAMELESS_INLINE int frameless_depth(const struct code_window *window)
{
    const __u8 *at = window->bytes + CODE_BEFORE;
    if (at[-1] == X86_PUSH_FP && sets_frame_pointer(at))
        return 8;
    int depth = in_hotspot_prologue(at);
    return depth < 0 ? 0 : depth;
}

/* Keeps the compiler from loading every byte first, for which BPF's stack is too small. */
#define IN_ORDER(a, b) __asm__ volatile("" : "+r"(a), "+r"(b) : : "memory")

/* 1 or 0, without a branch: the verifier would try every combination of those. */
FRAMELESS_INLINE __u32 equals(__u32 a, __u32 b)
{
    __u64 difference = a ^ b;
    __asm__("" : "+r"(difference));
    return (difference - 1) >> 63;
}

/* Whether the prologue is still ahead, or the epilogue has given the frame pointer back. */
FRAMELESS_INLINE bool is_outside_frame(const struct code_window *window)
{
    const __u8 *at = window->bytes + CODE_BEFORE;
    __u32 prologue = at[0] == 0x48 && at[1] == 0x81 && in_hotspot_prologue(at + 7) > 0;
    __u32 popped = 0, returns = 0;
#pragma unroll
    for (__u32 i = 0, four = 0; i < CODE_AFTER; i++) {
        four = four << 8 | at[i];
        prologue |= equals(four, X86_PUSH_FP << 24 | X86_FP_FROM_SP) |
                    equals(four, X86_PUSH_FP << 24 | X86_FP_FROM_SP_TOO);
        IN_ORDER(prologue, four);
    }
#pragma unroll
    for (int i = 0; i < CODE_BEFORE; i++) {
        popped |= equals(at[-1 - i], X86_POP_FP);
        returns |= equals(at[i] | 1, X86_RETURN | X86_RETURN_AND_DROP);
        IN_ORDER(popped, returns);
    }
    return prologue | (popped & returns);
}

/* Whether the code before a return address is a virtual call of HotSpot's, and SP is as the ABI has
 * it on entry. Inside a frame of HotSpot's it never is, so this is one of the stubs that such a
 * call goes through. movabs $CACHE,%rax;  call STUB */
FRAMELESS_INLINE bool is_in_hotspot_stub(const __u8 call[VIRTUAL_CALL_BYTES], __u64 sp)
{
    return sp % 16 == 8 && call[0] == 0x48 && call[1] == 0xb8 && call[10] == X86_CALL;
}
