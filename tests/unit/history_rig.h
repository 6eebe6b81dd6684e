/* A history in a folder of its own, and a made-up host that lives by a simulated clock. */
#pragma once

#include <glib/gstdio.h>

#include "base/lease.h"
#include "history/outbox.h"
#include "tests/unit/made_up_window.h"

#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define EPOCH (20000 * DAY)
#define MAX_UNWRITTEN (64 * KIB)

typedef struct {
    char *state, *folder;
    History *history;
    size_t max_bytes;
    int64_t now_ns;
    uint64_t taken;
} Host;

static inline History *open_state(const char *state, HistoryOptions options)
{
    g_autoptr(GError) error = NULL;
    options.state_dir = state;
    History *history = history_open(&options, &error);
    g_assert_no_error(error);
    return history;
}

static inline void restart(Host *host)
{
    history_free(host->history);
    host->history = open_state(
        host->state, (HistoryOptions){.max_bytes = host->max_bytes, .memory_bytes = MAX_UNWRITTEN});
}

static inline void shell(const Host *host, const char *script)
{
    int status;
    g_assert_true(g_spawn_sync(host->state, (char *[]){"/bin/sh", "-ec", (char *)script, NULL},
                               NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
}

/* In memory, because a simulated week waits for thousands of fsyncs. The test's data is the memory
 * limit, or NULL for the default. */
static inline void set_up(Host *host, const void *limit)
{
    host->state = g_mkdtemp(g_strdup("/dev/shm/smolder-test-XXXXXX"));
    host->folder = g_build_filename(host->state, "history", NULL);
    host->now_ns = EPOCH;
    g_assert_true(memory_set_limit((size_t)limit ?: 64 * MIB, 10 * MIB, NULL));
    restart(host);
}

static inline void tear_down(Host *host, G_GNUC_UNUSED const void *data)
{
    history_free(host->history);
    shell(host, "rm -rf ./*");
    g_rmdir(host->state);
    g_free(host->folder);
    g_free(host->state);
}

static inline void append(Host *host, unsigned count, WindowSpec spec)
{
    for (unsigned i = 0; i < count; i++, host->now_ns += spec.duration_ns) {
        spec.start_ns = host->now_ns;
        g_autoptr(Profile) window = made_up_window(spec);
        history_append(host->history, window);
        host->taken += spec.services * spec.samples;
    }
}

static inline void live(Host *host, unsigned count, WindowSpec spec)
{
    for (unsigned i = 0; i < count; i++) {
        append(host, 1, spec);
        history_maintain(host->history);
    }
}

static const WindowSpec SMALL = {.duration_ns = 15 * NS_PER_S, .services = 2, .samples = 5};

/* Makes the windows so far old enough to be merged. */
static inline void let_an_hour_pass(Host *host)
{
    append(host, 1, (WindowSpec){.duration_ns = HOUR});
}

typedef struct {
    uint64_t taken, windows, stacks, thinned, with_lines, pruned;
    int64_t longest_ns, last_start_ns;
    double coarsest_grain;
} Seen;

typedef struct {
    const Profile *window;
    uint64_t *samples;
} PrunedCount;

static inline void count_pruned(const Sample *sample, void *context)
{
    PrunedCount *count = context;
    *count->samples += sample_is_pruned(count->window, sample) ? sample->values[COLUMN_SAMPLES] : 0;
}

static inline bool see(Profile *window, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED size_t count,
                       void *context)
{
    Seen *seen = context;
    g_assert_cmpint(profile_info(window)->start_ns, >=, seen->last_start_ns);
    seen->last_start_ns = profile_info(window)->start_ns;
    seen->longest_ns = MAX(seen->longest_ns, profile_info(window)->duration_ns);
    seen->taken += profile_ledger(window).taken;
    seen->windows++;
    profile_visit_all(window, count_pruned, &(PrunedCount){window, &seen->pruned});
    seen->thinned += profile_variance(window, COLUMN_SAMPLES) > 0;
    for (ServiceId service = 0; service < profile_service_count(window); service++) {
        seen->stacks += profile_stack_count(window, service, COLUMN_SAMPLES);
        Grain grain = profile_grain(window, service, COLUMN_SAMPLES);
        seen->coarsest_grain = MAX(seen->coarsest_grain, grain.coarsest);
    }
    bool has_lines = false;
    for (FrameId id = 0; id < profile_frame_count(window); id++)
        has_lines |= profile_frame(window, id).line != 0;
    seen->with_lines += has_lines;
    return true;
}

static inline Seen look(History *history, int64_t since_ns, int64_t until_ns)
{
    Seen seen = {0};
    history_visit(&(Span){history, since_ns, until_ns, READ_FULLY}, see, &seen);
    return seen;
}

static inline void assert_whole(const Host *host)
{
    g_assert_cmpuint(look(host->history, 0, INT64_MAX).taken, ==, host->taken);
}

static inline char *always_wait(G_GNUC_UNUSED const WindowName *name,
                                G_GNUC_UNUSED const Profile *window, G_GNUC_UNUSED void *context)
{
    return g_strdup("first\n");
}
