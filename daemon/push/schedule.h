/* The windows that wait for delivery, and whose turn it is. It reads no clock: times are monotonic
 * and come from the caller. Not thread-safe. */
#pragma once

#include "history/window_file.h"
#include "push/receipts.h"

#define NEVER INT64_MAX

typedef struct {
    WindowName name;
    Receipts *receipts;
    Profile *window; /* saves reading it back; only the newest has it, until it is first sent */
    int64_t due_ns;
    int64_t fresh_until_ns; /* until then it goes ahead of the backlog, and is not paced */
    unsigned rounds;        /* times that each open part was tried and some failed */
} Delivery;

/* Takes `receipts`. The delivery is due at once, as backlog. */
Delivery *delivery_new(const WindowName *name, Receipts *receipts);
void delivery_free(void *delivery);

typedef struct {
    GPtrArray *deliveries;   /* Delivery, oldest first; it frees those that are removed */
    unsigned failures;       /* in a row */
    int64_t paused_until_ns; /* after a failure */
    int64_t paced_until_ns;  /* for the backlog */
} Schedule;

void schedule_init(Schedule *schedule);
void schedule_clear(Schedule *schedule);

/* NULL if nothing may be sent before `*wake_ns`. */
Delivery *schedule_next(const Schedule *schedule, int64_t now_ns, int64_t *wake_ns);

/* The server took or refused a request; `cost_ns` is its size divided by the rate. */
void schedule_answered(Schedule *schedule, int64_t now_ns, int64_t cost_ns);
/* Pauses the backlog. Fresh windows pause too if one of them failed, or if the server asks. */
void schedule_failed(Schedule *schedule, const Delivery *delivery, int64_t now_ns,
                     int64_t retry_after_ns, int64_t max_backoff_ns);
/* For a window that the server will take in `wait_ns`. It is tried again by `retry_ns`, in case a
 * clock has been set meanwhile, and holds up no other. */
void schedule_hold(Delivery *delivery, int64_t now_ns, int64_t wait_ns, int64_t retry_ns);
/* Sends one window to the back of the queue, for longer each time. */
void schedule_defer(Delivery *delivery, int64_t now_ns, int64_t max_backoff_ns);
