#include "symbolizer/debug_copies.h"

#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "symbolizer/request.h"
#include "symbolizer/sandbox/file_broker.h"

#define MAX_BYTES ((uint64_t)128 << 20)
#define MAX_COPIES 256
#define MAX_ERRANDS 32
/* The most that the copies take of what their disk has free. */
#define FREE_SPACE_SHARE 8
/* This also bounds what ever-new programs can have us write: MAX_BYTES in this time. */
#define IN_USE_US G_TIME_SPAN_HOUR

static const char *const ROLES[] = {COPY_DEBUG, COPY_SHARED, NULL};

typedef struct {
    uint64_t bytes;
    int64_t in_use_until;
    bool is_whole;
} Copy;

/* Reference-counted, because an errand may be stuck on its file system for ever. */
struct DebugCopies {
    char *folder;
    GMutex lock;
    GHashTable *by_name;
    uint64_t bytes;
    unsigned errands;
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

DebugCopies *debug_copies_new(const char *folder)
{
    if (!folder)
        return NULL;
    DebugCopies *copies = g_atomic_rc_box_new0(DebugCopies);
    copies->folder = g_strdup(folder);
    copies->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (g_regex_match_simple("^[0-9a-f]{16}\\.", name, 0, 0) && stat(path, &status) == 0)
            add(copies, name, (Copy){status.st_size, .is_whole = true});
    }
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

/* NULL if all are in use. */
static const char *longest_unused(DebugCopies *copies)
{
    const char *oldest = NULL;
    int64_t until = g_get_monotonic_time();
    GHashTableIter all;
    g_hash_table_iter_init(&all, copies->by_name);
    for (void *name, *value; g_hash_table_iter_next(&all, &name, &value);) {
        const Copy *copy = value;
        if (copy->is_whole && copy->in_use_until < until) {
            until = copy->in_use_until;
            oldest = name;
        }
    }
    return oldest;
}

/* Adds to `outcasts` the paths of the copies that must go, whether or not that makes enough room.
 */
static bool reserve(DebugCopies *copies, const char *name, uint64_t bytes, uint64_t free_bytes,
                    GPtrArray *outcasts)
{
    LOCK(copies);
    uint64_t most = MIN(MAX_BYTES, (free_bytes + copies->bytes) / FREE_SPACE_SHARE);
    if (bytes > most)
        return false;
    while (copies->bytes + bytes > most || g_hash_table_size(copies->by_name) > MAX_COPIES) {
        const char *unused = longest_unused(copies);
        if (!unused)
            return false;
        g_ptr_array_add(outcasts, g_build_filename(copies->folder, unused, NULL));
        drop(copies, unused);
    }
    ((Copy *)g_hash_table_lookup(copies->by_name, name))->bytes = bytes;
    copies->bytes += bytes;
    return true;
}

static bool make_room(DebugCopies *copies, const char *name, uint64_t bytes)
{
    struct statvfs disk;
    if (g_mkdir_with_parents(copies->folder, 0700) < 0 || statvfs(copies->folder, &disk) < 0)
        return false;
    g_autoptr(GPtrArray) outcasts = g_ptr_array_new_with_free_func(g_free);
    bool has_room = reserve(copies, name, bytes, disk.f_bavail * disk.f_frsize, outcasts);
    for (unsigned i = 0; i < outcasts->len; i++)
        unlink(outcasts->pdata[i]);
    return has_room;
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
                    make_room(errand->copies, errand->name, status.st_size) &&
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
    add(copies, name, (Copy){.in_use_until = g_get_monotonic_time() + IN_USE_US});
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
    for (const char *const *role = ROLES; copies && *role; role++) {
        g_autofree char *name = name_of(lineage, *role);
        LOCK(copies);
        Copy *copy = g_hash_table_lookup(copies->by_name, name);
        if (copy)
            copy->in_use_until = g_get_monotonic_time() + IN_USE_US;
    }
}
