/* Reads an off-CPU stack: whether the thread was only waiting for work, and where it waited. */
#pragma once

#include "profile/profile.h"

typedef enum {
    WAIT_CODE,         /* the program, or a library that is not one of those below */
    WAIT_CODE_INLINED, /* the same, but no frame of its own */
    WAIT_SCRIPT,
    WAIT_MAIN,      /* only a main thread has it */
    WAIT_LIBC,      /* the C and C++ runtimes, through which every wait goes */
    WAIT_CONDITION, /* a condition variable */
    WAIT_ALLOCATOR, /* a malloc library, whose threads sleep between purges */
    WAIT_KERNEL,
    WAIT_SCHEDULER,   /* the last frames of every wait */
    WAIT_KERNEL_LOOP, /* a kernel thread's loop: idle if it calls the scheduler itself */
    WAIT_IDLE,        /* a call that waits for work, and for nothing else */
    WAIT_KERNEL_IDLE,
    WAIT_PREEMPTED,
} WaitRole;

WaitRole wait_role(const Frame *frame);

/* `roles` are those of one stack's frames, root first. */
bool wait_is_idle(const WaitRole *roles, size_t count);

#define WAIT_SITE_FRAMES 4

/* Picks the few frames that tell one wait from another, innermost first: the call that blocked, and
 * its nearest callers outside the C library and any interpreter. Returns how many positions
 * it wrote. */
size_t wait_site(const WaitRole *roles, size_t count, size_t positions[WAIT_SITE_FRAMES]);
