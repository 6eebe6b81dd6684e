/* Closed windows on disk, one gzipped pprof file each. Thread-safe. */
#pragma once

#include "base/memory.h"
#include "base/units.h"
#include "profile/profile.h"

typedef struct History History;

#define DEFAULT_STATE_DIR "/var/lib/smolder"
#define HISTORY_DEFAULT_MAX_BYTES (256 * MIB)
#define HISTORY_DEFAULT_MEMORY_BYTES (4 * MIB)

/* Zero means the default. */
typedef struct {
    const char *state_dir; /* made if missing; the windows go into its folder `history` */
    size_t max_bytes;      /* on disk */
    size_t memory_bytes;   /* for windows that cannot be written */
    bool read_only;        /* changes nothing and may run beside a daemon, for `dump --state-dir` */
} HistoryOptions;

typedef struct {
    uint64_t windows, bytes, max_bytes;
    int64_t oldest_ns, newest_ns; /* the span covered; 0 when empty */
    uint64_t newest_number;       /* windows are numbered as they are appended, from 1 */
    uint64_t in_memory;           /* windows that could not be written yet */
    uint64_t dropped;             /* such windows that the memory limit pushed out */
    uint64_t damaged;             /* files set aside */
} HistoryStats;

/* Fails if another daemon holds the folder. */
History *history_open(const HistoryOptions *options, GError **error);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* A window that cannot be written stays in memory, with one warning, and history_free warns if it
 * never is. The caller keeps `window`, but must not change it if there is a pusher, which shares
 * it. The caller's lease on the window's profile_work_bytes covers this call. A window past
 * window_max_read_bytes() may be stored thinned. */
void history_append(History *history, Profile *window);

/* Merges old windows, and thins and deletes them if room is short: a bounded amount of work, under
 * leases of its own. Call it after each append, from the same thread. Returns whether all that is
 * due is done. */
bool history_maintain(History *history);

/* A large file also holds a summary: itself, thinned to a small part. */
typedef enum {
    READ_QUICKLY,   /* every stack, or the summaries if the span is too long for that */
    READ_FULLY,     /* every stack */
    READ_SUMMARIES, /* for who needs only each service's totals */
} ReadDepth;

typedef struct {
    History *history;
    int64_t since_ns, until_ns;
    ReadDepth depth;
} Span;

/* Visits the span's windows (span_takes_window), oldest first, until the visitor returns false.
 * `index` and `count` tell the progress. The window is freed after the visit. It reads several
 * ahead and leases nothing, so it is for commands. */
typedef bool (*WindowVisitor)(Profile *window, size_t index, size_t count, void *context);
void history_visit(const Span *span, WindowVisitor visit, void *context);

/* For the daemon: the same windows, opened but not read. See stored.h. */
typedef struct StoredWindow StoredWindow;
typedef bool (*StoredVisitor)(StoredWindow *window, size_t index, size_t count, void *context);
void history_visit_stored(const Span *span, StoredVisitor visit, void *context);

HistoryStats history_stats(History *history);
void history_report_memory(History *history, MemoryReport *report);
