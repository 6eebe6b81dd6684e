#pragma once

#include "capture/files/files.h"
#include "capture/runtimes/runtimes.h"

#define STUCK_OPENING_NS (2 * NS_PER_S)

typedef struct {
    uint32_t id;
    struct file_key key;
    uint64_t lineage;
    char *path, *problem;
    int fd, root_fd;
    uint32_t opened_for; /* the process whose mounts these descriptors keep busy */
    FileStamp stamp;
    struct runtime_facts *runtime; /* or NULL */
    struct code_segment code[CODE_SEGMENTS];
    uint32_t table;
    uint32_t used_epoch;
    int64_t used_ns;
    GList recency; /* in Files.by_use */

    int64_t opening_since_ns; /* or 0 */
    int64_t report_after_ns;  /* while it is not open */
    int64_t unread_until_ns;
    int64_t retry_table_ns; /* when TABLE_UNUSABLE is taken back, or 0 */
    unsigned failures;
    bool is_orphan; /* that process has gone */
    bool wanted, closing, was_evicted, was_too_big, was_logged;
} File;

struct Files {
    Sampler *sampler;
    Budget budget;
    Opener *opener;
    int change_fd;

    GMutex lock;
    Lease lease;
    GHashTable *by_id;
    GQueue by_use; /* the most recent first */
    unsigned open, opening, runtimes;
    GCond has_opened;
    uint32_t finished_epoch;
    unsigned inherited, newly_needed; /* needed as that epoch was finished, and since */

    GQueue wanted; /* ids of open files */
    GCond has_wanted;
    bool is_loading, stopped;
};

#define LOCK(files) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(files)->lock)

/* All of these are called with the lock held. */

static inline File *file_by_id(Files *files, uint32_t id)
{
    return g_hash_table_lookup(files->by_id, GUINT_TO_POINTER(id));
}

static inline bool file_is_needed(const Files *files, const File *file)
{
    return (int32_t)(file->used_epoch - files->finished_epoch) > 0 || file->opening_since_ns ||
           file->wanted || file->id == FILE_VDSO;
}

static inline bool file_has_walked_runtime(const File *file)
{
    return file->runtime && !file->runtime->refusal;
}

static inline void file_set_reason(File *file, const char *reason)
{
    g_free(file->problem);
    file->problem = g_strdup(reason);
}

/* Brings the sampler's entry up to date. */
void file_publish(Files *files, const File *file);
void file_forget(Files *files, File *file);

void file_queue_table(Files *files, const File *file);
/* Until `retry_ns`, or for good with 0. */
void file_give_up_table(File *file, int64_t retry_ns);
void file_retry_table(File *file, int64_t now);
