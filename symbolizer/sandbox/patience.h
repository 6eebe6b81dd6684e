/* How long a call waits for the child. What counts is the child's CPU time and the time that it is
 * blocked, as on a file system; its wait for a CPU on a busy host does not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are microseconds, and moments are as g_get_monotonic_time() gives them. */
typedef struct {
    int64_t left;
    int64_t not_after; /* the end, whatever the child has been doing */
    int64_t stalled;   /* for how long it has been blocked, without any work in between */

    int pid;
    int64_t looked_at, cpu_time;
} Patience;

/* Starts counting for this process, which may be another than the last. */
void patience_watch(Patience *patience, int pid);
/* For how long to wait before asking again; 0 when it has run out. */
int64_t patience_next_wait(Patience *patience);

/* Whether a process or thread is on a CPU, or waits only for one. */
bool task_is_runnable(int id);
int64_t process_cpu_us(int pid);
