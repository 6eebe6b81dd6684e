#include "symbolizer/sandbox/patience.h"

#include <glib.h>
#include <time.h>

#define LOOK_EVERY_US (50 * G_TIME_SPAN_MILLISECOND)

bool task_is_runnable(int id)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", id), *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? g_strrstr(text, ") ") : 0;
    return name_end && name_end[2] == 'R';
}

int64_t process_cpu_us(int pid)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

void patience_watch(Patience *patience, int pid)
{
    patience->pid = pid;
    patience->looked_at = g_get_monotonic_time();
    patience->cpu_time = process_cpu_us(pid);
}

/* The state in which the child is found stands for the time since the last look. That is at most
 * the time between two looks: the rest was our own wait for a CPU. */
static void look(Patience *patience)
{
    int64_t cpu_time = patience->cpu_time;
    patience_watch(patience, patience->pid);
    int64_t worked = MAX(patience->cpu_time - cpu_time, 0);
    int64_t blocked = task_is_runnable(patience->pid) ? 0 : MAX(LOOK_EVERY_US - worked, 0);
    patience->left -= worked + blocked;
    patience->stalled = worked ? 0 : patience->stalled + blocked;
}

int64_t patience_next_wait(Patience *patience)
{
    int64_t now = g_get_monotonic_time();
    if (now >= patience->looked_at + LOOK_EVERY_US)
        look(patience);
    int64_t until = MIN(patience->looked_at + LOOK_EVERY_US, patience->not_after);
    return patience->left > 0 ? MAX(until - now, 0) : 0;
}
