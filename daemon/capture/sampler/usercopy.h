/* Whether the running kernel can deadlock when BPF reads user memory in an interrupt.
 *
 * From Linux 5.19, hardened usercopy looks up the destination with find_vmap_area(), whose lock the
 * interrupted code may hold. The fix skips that while page faults are disabled. Vendors backport
 * both, so this reads the machine code: a function that makes the call must also load the task's
 * `pagefault_disabled`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    USERCOPY_UNSEEN,    /* the kernel hides its symbols */
    USERCOPY_UNCHECKED, /* it has no hardened usercopy */
    USERCOPY_NO_CALL,   /* no call was found */
    USERCOPY_FIXED,
    USERCOPY_DEADLOCKS,
} UsercopyCode;

typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    bool is_arm64; /* else x86-64 */
} MachineCode;

/* The offset of the first call of `target`, or the code's size. */
size_t usercopy_find_call(const MachineCode *code, uint64_t target);
/* Whether it reads a 32-bit field at that offset in some structure. */
bool usercopy_reads_field(const MachineCode *code, uint32_t offset);
