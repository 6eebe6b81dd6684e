/* What is known of a single frame in the stack of a wait. */
#pragma once

#include "report/origin.h"

/* What a thread waited for. */
typedef enum {
    WAIT_OTHER,
    WAIT_LOCK,
    WAIT_DISK,
    WAIT_NETWORK,
    WAIT_PIPE,
    WAIT_SLEEP,
    WAIT_CHILD,
    WAIT_CPU,
    WAIT_IDLE,
    WAIT_KIND_COUNT,
} WaitKind;

extern const char *const WAIT_KIND_NAMES[WAIT_KIND_COUNT];

typedef enum {
    PLACE_WAITS,      /* it only waits, or starts other processes */
    PLACE_POOL,       /* its other callees are jobs */
    PLACE_EVENT_LOOP, /* the same, and its tasks wait without a thread */
} PlaceKind;

/* A function in which a thread waits for work. */
typedef struct {
    const char *where; /* a part of its source file's path or its module's, or "" */
    const char *function;
    /* The next named frame of the same language, "" standing for none; NULL for any. */
    const char *const *callees;
    PlaceKind kind;
} IdlePlace;

typedef struct {
    Provenance provenance;
    uint8_t usual_kind;      /* of a system call, or a function of the kernel */
    uint8_t known_kind;      /* of a function that tells better than the system call beneath it */
    uint8_t place;           /* for wait_role_place */
    bool is_scheduler : 1;   /* among the last frames of every wait */
    bool is_kernel_loop : 1; /* a kernel thread's, which is idle if it calls the scheduler itself */
    bool starts_thread : 1;  /* a script frame that every thread of its language has */
    bool takes_work : 1;     /* from a queue, or by a condition variable */
    bool has_own_threads : 1; /* of an engine that keeps threads for itself */
    bool is_go : 1, inlined : 1;
} WaitRole;

WaitRole wait_role(const Frame *frame);
/* Or NULL. */
const IdlePlace *wait_role_place(const WaitRole *role);
