#include "symbolizer/debug_copies.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "symbolizer/request.h"
#include "symbolizer/sandbox/file_broker.h"

#define MAX_BYTES ((uint64_t)128 << 20)
/* The most that one copy takes of the store. */
#define COPY_SHARE 4
#define MAX_COPIES 256
#define MAX_ERRANDS 32
/* The most that the copies take of what their disk has free. */
#define FREE_SPACE_SHARE 8
/* This also bounds what ever-new programs can have us write: MAX_BYTES in this time. */
#define IN_USE_US G_TIME_SPAN_HOUR
#define KEPT_US (7 * G_TIME_SPAN_DAY)
#define SWEEP_EVERY_US G_TIME_SPAN_HOUR

static const char *const ROLES[] = {COPY_DEBUG, COPY_SHARED, COPY_PACKAGE, NULL};

typedef enum {
    REFUSAL_NONE,
    REFUSAL_TOO_LARGE,
    REFUSAL_FULL,
    REFUSAL_COUNT
} Refusal;

static const char *const REFUSALS[] = {
    [REFUSAL_TOO_LARGE] = "it would take over a quarter of the room for copies",
    [REFUSAL_FULL] = "the copies that are in use fill their room",
};

typedef struct {
    uint64_t bytes;
    int64_t used, in_use_until;
    bool is_whole;
} Copy;

/* Reference-counted, because an errand may be stuck on its file system for ever. */
struct DebugCopies {
    char *folder;
    GMutex lock;
    GHashTable *by_name;
    uint64_t bytes;
    unsigned errands;
    int64_t next_sweep; /* never, while one is under way */
    _Atomic bool has_logged[REFUSAL_COUNT];
};

typedef struct {
    DebugCopies *copies;
    char *name, *path;
    int root_fd;
} Errand;

#define LOCK(copies) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(copies)->lock)

static char *name_of(uint64_t lineage, const char *role)
{
    return g_strdup_printf("%016" PRIx64 ".%s", lineage, role);
}

static void add(DebugCopies *copies, const char *name, Copy copy)
{
    g_hash_table_insert(copies->by_name, g_strdup(name), g_memdup2(&copy, sizeof(copy)));
    copies->bytes += copy.bytes;
}

static void drop(DebugCopies *copies, const char *name)
{
    copies->bytes -= ((Copy *)g_hash_table_lookup(copies->by_name, name))->bytes;
    g_hash_table_remove(copies->by_name, name);
}

static int64_t wall_clock_lead(void)
{
    return g_get_real_time() - g_get_monotonic_time();
}

/* Returns when the copy was last used, by the wall clock, or 0 if it is to be removed. */
static time_t review(DebugCopies *copies, const char *name)
{
    LOCK(copies);
    const Copy *copy = g_hash_table_lookup(copies->by_name, name);
    if (copy && copy->is_whole && g_get_monotonic_time() - copy->used > KEPT_US) {
        drop(copies, name);
        return 0;
    }
    return (wall_clock_lead() + (copy ? copy->used : g_get_monotonic_time())) / G_USEC_PER_SEC;
}

/* Removes the copies that are long unused. A file's modification time keeps its last use for the
 * next daemon. */
static void sweep(DebugCopies *copies, bool takes_over)
{
    g_autoptr(GDir) listing = g_dir_open(copies->folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(copies->folder, name, NULL);
        struct stat status;
        if (!g_regex_match_simple("^[0-9a-f]{16}\\.", name, 0, 0) || stat(path, &status) < 0)
            continue;
        if (takes_over)
            add(copies, name,
                (Copy){status.st_size, status.st_mtime * G_USEC_PER_SEC - wall_clock_lead(),
                       g_get_monotonic_time() + IN_USE_US, .is_whole = true});
        time_t used = review(copies, name);
        if (!used)
            unlink(path);
        else if (!takes_over && used > status.st_mtime)
            utimensat(AT_FDCWD, path, (struct timespec[]){{used, 0}, {used, 0}}, 0);
    }
    LOCK(copies);
    copies->next_sweep = g_get_monotonic_time() + SWEEP_EVERY_US;
}

DebugCopies *debug_copies_new(const char *folder)
{
    if (!folder)
        return NULL;
    DebugCopies *copies = g_atomic_rc_box_new0(DebugCopies);
    copies->folder = g_strdup(folder);
    copies->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sweep(copies, true);
    return copies;
}

static void clear_copies(void *data)
{
    DebugCopies *copies = data;
    g_free(copies->folder);
    g_hash_table_unref(copies->by_name);
}

void debug_copies_free(DebugCopies *copies)
{
    if (copies)
        g_atomic_rc_box_release_full(copies, clear_copies);
}

static void *run_sweep(void *copies)
{
    sweep(copies, false);
    debug_copies_free(copies);
    return NULL;
}

static void sweep_if_due(DebugCopies *copies)
{
    LOCK(copies);
    if (g_get_monotonic_time() < copies->next_sweep)
        return;
    g_autoptr(GThread) thread =
        g_thread_try_new("debug-sweep", run_sweep, g_atomic_rc_box_acquire(copies), NULL);
    if (thread)
        copies->next_sweep = INT64_MAX;
    else
        g_atomic_rc_box_release(copies);
}

static int compare_by_use(const void *a, const void *b, void *by_name)
{
    const Copy *left = g_hash_table_lookup(by_name, a), *right = g_hash_table_lookup(by_name, b);
    return (left->used > right->used) - (left->used < right->used);
}

/* Adds to `outcasts` the names of the copies that it has dropped, which is none if it refuses. */
static Refusal reserve(DebugCopies *copies, const char *name, uint64_t bytes, uint64_t free_bytes,
                       GPtrArray *outcasts)
{
    LOCK(copies);
    uint64_t most = MIN(MAX_BYTES, (free_bytes + copies->bytes) / FREE_SPACE_SHARE);
    if (bytes > most / COPY_SHARE)
        return REFUSAL_TOO_LARGE;

    uint64_t total = copies->bytes + bytes;
    unsigned count = g_hash_table_size(copies->by_name);
    g_autoptr(GList) names = g_list_sort_with_data(g_hash_table_get_keys(copies->by_name),
                                                   compare_by_use, copies->by_name);
    for (GList *next = names; total > most || count > MAX_COPIES + outcasts->len;
         next = next->next) {
        if (!next) {
            g_ptr_array_set_size(outcasts, 0);
            return REFUSAL_FULL;
        }
        const Copy *copy = g_hash_table_lookup(copies->by_name, next->data);
        if (copy->is_whole && copy->in_use_until < g_get_monotonic_time()) {
            g_ptr_array_add(outcasts, g_strdup(next->data));
            total -= copy->bytes;
        }
    }
    for (unsigned i = 0; i < outcasts->len; i++)
        drop(copies, outcasts->pdata[i]);
    ((Copy *)g_hash_table_lookup(copies->by_name, name))->bytes = bytes;
    copies->bytes += bytes;
    return REFUSAL_NONE;
}

static bool make_room(const Errand *errand, uint64_t bytes)
{
    DebugCopies *copies = errand->copies;
    struct statvfs disk;
    if ((mkdir(copies->folder, 0700) < 0 && errno != EEXIST) || statvfs(copies->folder, &disk) < 0)
        return false;
    g_autoptr(GPtrArray) outcasts = g_ptr_array_new_with_free_func(g_free);
    Refusal refusal = reserve(copies, errand->name, bytes, disk.f_bavail * disk.f_frsize, outcasts);
    for (unsigned i = 0; i < outcasts->len; i++) {
        g_autofree char *path = g_build_filename(copies->folder, outcasts->pdata[i], NULL);
        unlink(path);
    }
    if (refusal && !atomic_exchange(&copies->has_logged[refusal], true))
        g_message("not keeping a copy of %s, so its names may not outlast an upgrade: %s",
                  errand->path, REFUSALS[refusal]);
    return !refusal;
}

/* The file has no name until it is whole, so an interruption leaves nothing behind. */
static bool write_copy(const char *folder, const char *name, int source, off_t size)
{
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    off_t done = 0;
    while (done < size && sendfile(fd, source, &done, size - done) > 0)
        continue;
    g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    bool is_whole = done == size && fdatasync(fd) == 0 &&
                    linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
    return is_whole;
}

static void note_outcome(DebugCopies *copies, const char *name, bool is_whole)
{
    LOCK(copies);
    copies->errands--;
    if (is_whole)
        ((Copy *)g_hash_table_lookup(copies->by_name, name))->is_whole = true;
    else
        drop(copies, name);
}

static void end_errand(Errand *errand, bool is_whole)
{
    note_outcome(errand->copies, errand->name, is_whole);
    debug_copies_free(errand->copies);
    if (errand->root_fd >= 0)
        close(errand->root_fd);
    g_free(errand->name);
    g_free(errand->path);
    g_free(errand);
}

static void *run_errand(void *data)
{
    Errand *errand = data;
    int source = file_broker_open(errand->root_fd, errand->path);
    struct stat status;
    bool is_whole = source >= 0 && fstat(source, &status) == 0 &&
                    make_room(errand, status.st_size) &&
                    write_copy(errand->copies->folder, errand->name, source, status.st_size);
    if (source >= 0)
        close(source);
    end_errand(errand, is_whole);
    return NULL;
}

static bool enlist(DebugCopies *copies, const char *name)
{
    LOCK(copies);
    if (copies->errands >= MAX_ERRANDS || g_hash_table_contains(copies->by_name, name))
        return false;
    copies->errands++;
    int64_t now = g_get_monotonic_time();
    add(copies, name, (Copy){.used = now, .in_use_until = now + IN_USE_US});
    return true;
}

void debug_copies_make(DebugCopies *copies, uint64_t lineage, const char *role, int root_fd,
                       const char *path)
{
    if (!copies || !g_strv_contains(ROLES, role))
        return;
    g_autofree char *name = name_of(lineage, role);
    if (!enlist(copies, name))
        return;
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){g_atomic_rc_box_acquire(copies), g_steal_pointer(&name), g_strdup(path),
                       root_fd == AT_FDCWD ? root_fd : fcntl(root_fd, F_DUPFD_CLOEXEC, 0)};
    g_autoptr(GThread) thread =
        errand->root_fd == -1 ? NULL : g_thread_try_new("debug-copy", run_errand, errand, NULL);
    if (!thread)
        end_errand(errand, false);
}

char *debug_copies_find(DebugCopies *copies, uint64_t lineage, const char *role)
{
    if (!copies)
        return NULL;
    g_autofree char *name = name_of(lineage, role);
    LOCK(copies);
    const Copy *copy = g_hash_table_lookup(copies->by_name, name);
    return copy && copy->is_whole ? g_build_filename(copies->folder, name, NULL) : NULL;
}

void debug_copies_note_use(DebugCopies *copies, uint64_t lineage)
{
    if (!copies)
        return;
    for (const char *const *role = ROLES; *role; role++) {
        g_autofree char *name = name_of(lineage, *role);
        LOCK(copies);
        Copy *copy = g_hash_table_lookup(copies->by_name, name);
        if (copy) {
            copy->used = g_get_monotonic_time();
            copy->in_use_until = copy->used + IN_USE_US;
        }
    }
    sweep_if_due(copies);
}
