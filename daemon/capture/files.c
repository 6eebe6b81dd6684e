#include "capture/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/lease.h"
#include "base/units.h"
#include "capture/own_maps.h"
#include "capture/python_notes.h"
#include "capture/row_pool.h"

#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define MAX_RETRY_DOUBLINGS 11
/* After this many failures to open a file, samples stop bringing copies of their stacks for it. */
#define FAILURES_BEFORE_GIVING_UP 3
#define STUCK_OPENING_NS (2 * NS_PER_S)
#define SLOW_FILE_REST_NS (300 * NS_PER_S)
/* Beside a File and its path: its problem, and its places in the tables. */
#define FILE_OVERHEAD_BYTES 192

typedef struct {
    uint32_t id;
    struct file_key key;
    char *path, *problem;
    int fd, root_fd;
    uint32_t opened_for; /* the process whose mounts these descriptors keep busy */
    FileStamp stamp;
    PythonInterpreter *python; /* or NULL */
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
    unsigned open, opening, interpreters;
    uint32_t finished_epoch;
    unsigned inherited, newly_needed; /* needed as that epoch was finished, and since */

    GQueue wanted; /* ids of open files */
    GCond has_wanted;
    bool is_loading, stopped;
};

#define LOCK(files) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(files)->lock)

static File *find(Files *files, uint32_t id)
{
    return g_hash_table_lookup(files->by_id, GUINT_TO_POINTER(id));
}

static bool is_needed(const Files *files, const File *file)
{
    return (int32_t)(file->used_epoch - files->finished_epoch) > 0 || file->opening_since_ns ||
           file->wanted || file->id == FILE_VDSO;
}

static bool is_walked_python(const File *file)
{
    return file->python && file->python->support == PYTHON_SUPPORTED;
}

static void publish(Files *files, const File *file)
{
    bool has_all = (file->fd >= 0 && !file->closing && !file->is_orphan) ||
                   file->table == TABLE_JIT || file->unread_until_ns == INT64_MAX;
    struct file_entry entry = {file->id, file->table,
                               has_all ? REPORT_NEVER : (uint64_t)file->report_after_ns,
                               is_walked_python(file) ? file->python->loop[0].start : 0};
    sampler_set_file(files->sampler, &file->key, entry);
}

static void close_file(Files *files, File *file)
{
    g_auto(Fd) fd = g_steal_fd(&file->fd), root_fd = g_steal_fd(&file->root_fd);
    files->open -= fd >= 0;
    file->closing = file->is_orphan = false;
}

static size_t file_bytes(const char *path)
{
    return sizeof(File) + FILE_OVERHEAD_BYTES + strlen(path);
}

static void forget(Files *files, File *file)
{
    sampler_forget_file(files->sampler, &file->key);
    if (is_walked_python(file))
        sampler_set_python(files->sampler, file->id, NULL);
    close_file(files, file);
    g_queue_unlink(&files->by_use, &file->recency);
    g_hash_table_remove(files->by_id, GUINT_TO_POINTER(file->id));
    lease_resize(&files->lease,
                 files->lease.bytes - MIN(file_bytes(file->path), files->lease.bytes));
    g_free(file->path);
    g_free(file->problem);
    g_free(file->python);
    g_free(file);
}

static void touch(Files *files, File *file, uint32_t epoch, int64_t now)
{
    bool was_needed = is_needed(files, file);
    if ((int32_t)(epoch - file->used_epoch) > 0)
        file->used_epoch = epoch;
    files->newly_needed += !was_needed && is_needed(files, file);
    file->used_ns = now;
    g_queue_unlink(&files->by_use, &file->recency);
    g_queue_push_head_link(&files->by_use, &file->recency);
}

static File *add(Files *files, uint32_t id, const char *path)
{
    File *file = g_new0(File, 1);
    *file = (File){.id = id, .path = g_strdup(path), .fd = -1, .root_fd = -1, .recency.data = file};
    file->used_epoch = files->finished_epoch;
    g_hash_table_insert(files->by_id, GUINT_TO_POINTER(id), file);
    g_queue_push_head_link(&files->by_use, &file->recency);
    return file;
}

static File *least_used(Files *files, bool must_be_open)
{
    for (GList *link = files->by_use.tail; link; link = link->prev) {
        File *file = link->data;
        if (!is_needed(files, file) && (file->fd >= 0 || !must_be_open))
            return file;
    }
    return NULL;
}

/* The sampler adds entries before we hear of them, so its table needs some slack. */
static void keep_table_in_bounds(Files *files)
{
    for (File *file; files->by_use.length > files->budget.known_files / 4 * 3 &&
                     (file = least_used(files, false));)
        forget(files, file);
}

static File *add_if_room(Files *files, uint32_t id, const char *path)
{
    while (!lease_resize(&files->lease, files->lease.bytes + file_bytes(path))) {
        File *file = least_used(files, false);
        if (!file)
            return NULL;
        forget(files, file);
    }
    return add(files, id, path);
}

static bool make_room_to_open(Files *files)
{
    if (files->open + files->opening < files->budget.open_files)
        return true;
    File *file = least_used(files, true);
    if (file) {
        close_file(files, file);
        publish(files, file);
    }
    return file;
}

static void set_reason(File *file, const char *reason)
{
    g_free(file->problem);
    file->problem = g_strdup(reason);
}

static void give_up_table(File *file, int64_t retry_ns)
{
    if (file->table != TABLE_NOT_LOADED)
        return;
    file->table = TABLE_UNUSABLE;
    file->retry_table_ns = retry_ns;
}

static void retry_table(File *file, int64_t now)
{
    if (!file->retry_table_ns || now < file->retry_table_ns)
        return;
    file->table = TABLE_NOT_LOADED;
    file->retry_table_ns = 0;
}

static void fail_to_open(File *file, const char *reason)
{
    int64_t now = monotonic_ns();
    set_reason(file, reason);
    file->wanted = false;
    file->report_after_ns = now + (FIRST_RETRY_NS << MIN(file->failures, MAX_RETRY_DOUBLINGS));
    if (++file->failures >= FAILURES_BEFORE_GIVING_UP)
        give_up_table(file, now);
}

static void queue_wanted(Files *files, const File *file)
{
    /* Native frames can wait, in a copy of the stack. Python's are lost until its file is read. */
    g_queue_push_nth(&files->wanted, GUINT_TO_POINTER(file->id),
                     strstr(file->path, "python") ? 0 : -1);
    g_cond_signal(&files->has_wanted);
}

static void take_opened(uint32_t id, const OpenResult *result, void *context)
{
    Files *files = context;
    LOCK(files);
    File *file = find(files, id);
    bool was_open = file->fd >= 0;
    files->opening--;
    file->opening_since_ns = 0;
    if (result->fd < 0 && was_open) {
        /* An orphan's descriptors will do for another window. */
    } else if (result->fd < 0) {
        bool denied = result->error == EACCES || result->error == EPERM;
        fail_to_open(file, denied ? "permission denied: see \"smolder check\" for capabilities"
                                  : "gone before it could be opened");
        eventfd_write(files->change_fd, 1);
    } else {
        close_file(files, file);
        files->open++;
        file->fd = result->fd;
        file->root_fd = result->root_fd;
        file->stamp = result->stamp;
        file->report_after_ns = file->failures = 0;
        if (!file->was_logged)
            set_reason(file, NULL);
        retry_table(file, monotonic_ns());
        if (file->wanted && !was_open)
            queue_wanted(files, file);
    }
    publish(files, file);
}

static bool begin_opening(Files *files, File *file, const struct path_message *message)
{
    OpenRequest request = {file->id,     message->identity, message->start,      message->end,
                           message->tid, message->pid,      message->parent_pid, file->path};
    if (!make_room_to_open(files) || !opener_submit(files->opener, &request))
        return false;
    files->opening++;
    file->opening_since_ns = monotonic_ns();
    file->opened_for = message->pid;
    return true;
}

/* Shared and huge anonymous memory has a file inside the kernel. */
static bool is_plain_memory(const char *path)
{
    return g_str_equal(path, "/dev/zero") || g_str_equal(path, "/anon_hugepage") ||
           g_str_has_prefix(path, "/SYSV") || g_str_equal(path, "/memfd:doublemapper") /* .NET */;
}

void files_report(Files *files, const struct path_message *message, const char *path)
{
    LOCK(files);
    int64_t now = monotonic_ns();
    File *file = find(files, message->head.id) ?: add_if_room(files, message->head.id, path);
    if (!file) {
        sampler_forget_file(files->sampler, &message->identity.key);
        return;
    }
    file->key = message->identity.key;
    touch(files, file, message->head.epoch, now);
    keep_table_in_bounds(files);

    if (is_plain_memory(path)) {
        file->table = TABLE_JIT;
    } else if (file->fd >= 0) {
        if (file->is_orphan && !file->opening_since_ns)
            begin_opening(files, file, message);
        file->closing = file->is_orphan = false;
    } else if (!file->opening_since_ns) {
        if (begin_opening(files, file, message))
            return;
        fail_to_open(file, "too many files at once: raise open-files in [limits]");
    } else if (now - file->opening_since_ns > STUCK_OPENING_NS) {
        fail_to_open(file, "its file system does not answer");
        eventfd_write(files->change_fd, 1);
    } else {
        return;
    }
    publish(files, file);
}

void files_use(Files *files, const uint64_t *frames, size_t count, uint32_t epoch)
{
    LOCK(files);
    int64_t now = monotonic_ns();
    uint32_t previous = FILE_NONE;
    for (size_t i = 0; i < count; i++) {
        if (FRAME_TAG(frames[i]) != TAG_FILE || FRAME_FILE(frames[i]) == previous)
            continue;
        previous = FRAME_FILE(frames[i]);
        File *file = find(files, previous);
        if (file)
            touch(files, file, epoch, now);
    }
}

/* The files of long waits, and those whose opening hangs, stay needed however often epochs end. */
bool files_are_crowded(Files *files)
{
    LOCK(files);
    unsigned limit = files->budget.open_files;
    return files->inherited + files->newly_needed >= limit / 4 * 3 &&
           files->newly_needed > limit / 8;
}

void files_finish_epoch(Files *files, uint32_t epoch)
{
    LOCK(files);
    int64_t now = monotonic_ns();
    files->finished_epoch = epoch;
    keep_table_in_bounds(files);
    files->inherited = files->newly_needed = 0;
    for (GList *link = files->by_use.head; link; link = link->next) {
        File *file = link->data;
        files->inherited += is_needed(files, file);
        if (file->retry_table_ns && !file->failures) {
            retry_table(file, now);
            publish(files, file);
        }
    }
}

/* The same file may be in use through another mount, or under another root. The next sample then
 * has it opened that way, which lets the first go. */
static void check_for_orphan(Files *files, File *file)
{
    if (!file->opened_for || getpgid(file->opened_for) >= 0)
        return;
    file->is_orphan = true;
    publish(files, file);
}

bool files_begin_closing(Files *files)
{
    LOCK(files);
    bool any = false;
    for (GList *link = files->by_use.head; link; link = link->next) {
        File *file = link->data;
        if (file->fd >= 0 && !is_needed(files, file)) {
            any = file->closing = true;
            publish(files, file);
        } else if (file->fd >= 0) {
            check_for_orphan(files, file);
        }
    }
    return any;
}

void files_finish_closing(Files *files)
{
    LOCK(files);
    for (GList *link = files->by_use.head; link; link = link->next) {
        File *file = link->data;
        if (file->closing && !is_needed(files, file))
            close_file(files, file);
    }
}

static uint32_t want_table(Files *files, File *file)
{
    if (file->table != TABLE_NOT_LOADED)
        return file->table;
    if (file->fd < 0 && !file->opening_since_ns)
        return TABLE_UNUSABLE;
    if (!file->wanted && file->fd >= 0)
        queue_wanted(files, file);
    file->wanted = true;
    return TABLE_NOT_LOADED;
}

uint32_t files_table(Files *files, uint32_t id)
{
    LOCK(files);
    File *file = find(files, id);
    return file ? want_table(files, file) : TABLE_UNUSABLE;
}

uint32_t files_next_wanted(Files *files, int64_t timeout_ns)
{
    LOCK(files);
    int64_t deadline = g_get_monotonic_time() + timeout_ns / NS_PER_US;
    files->is_loading = false;
    while (!files->stopped && !files->wanted.length &&
           g_cond_wait_until(&files->has_wanted, &files->lock, deadline))
        continue;
    files->is_loading = !files->stopped && files->wanted.length;
    return files->is_loading ? GPOINTER_TO_UINT(g_queue_pop_head(&files->wanted)) : FILE_NONE;
}

bool files_have_tables_coming(Files *files)
{
    LOCK(files);
    return files->is_loading || files->wanted.length;
}

void files_stop_wanting(Files *files)
{
    LOCK(files);
    files->stopped = true;
    g_cond_signal(&files->has_wanted);
}

void files_set_table(Files *files, uint32_t id, uint32_t table)
{
    LOCK(files);
    File *file = find(files, id);
    if (!file)
        return;
    if (table == TABLE_NOT_LOADED)
        file->was_evicted = monotonic_ns() - file->used_ns < ROWS_IDLE_AFTER_NS;
    file->table = table;
    file->wanted = false;
    publish(files, file);
    eventfd_write(files->change_fd, 1);
}

void files_note_too_big(Files *files, uint32_t id)
{
    LOCK(files);
    File *file = find(files, id);
    if (file)
        file->was_too_big = true;
}

int64_t files_last_use(Files *files, uint32_t id)
{
    LOCK(files);
    const File *file = find(files, id);
    return id == FILE_VDSO ? INT64_MAX : file ? file->used_ns : 0;
}

/* A forgotten file is reported and read again by the next sample that meets it. */
static bool forget_unused_python(Files *files)
{
    for (GList *link = files->by_use.tail; link; link = link->prev) {
        if (is_walked_python(link->data) && !is_needed(files, link->data)) {
            forget(files, link->data);
            return true;
        }
    }
    return false;
}

void files_set_python(Files *files, uint32_t id, const PythonInterpreter *python)
{
    LOCK(files);
    File *file = find(files, id);
    if (!file || file->python || python->support == PYTHON_ABSENT)
        return;
    file->python = g_memdup2(python, sizeof(*python));
    files->interpreters++;
    while (is_walked_python(file) && !sampler_set_python(files->sampler, id, &python->build))
        if (!forget_unused_python(files))
            file->python->support = PYTHON_TOO_MANY;
    publish(files, file);

    g_autofree char *note = python_note(file->path, file->python->support);
    if (note)
        g_warning("%s", note);
}

void files_add_python_notes(Files *files, GPtrArray *notes)
{
    LOCK(files);
    for (GList *link = files->by_use.head; link; link = link->next) {
        const File *file = link->data;
        if (file->python && !is_walked_python(file) && file->fd >= 0)
            g_ptr_array_add(notes, python_note(file->path, file->python->support));
    }
}

/* Memory that is short now may be free in the next window. */
Problem problem_of(const GError *error)
{
    switch (error->code) {
    case SYMBOLIZER_ERROR_SYSTEM:
    case SYMBOLIZER_ERROR_TOO_BIG:
        return PROBLEM_PASSING;
    case SYMBOLIZER_ERROR_TIMEOUT:
        return PROBLEM_SLOW;
    default:
        return PROBLEM_BAD_FILE;
    }
}

void files_set_problem(Files *files, uint32_t id, Problem problem, const char *reason)
{
    LOCK(files);
    File *file = find(files, id);
    if (!file)
        return;
    if (!file->was_logged)
        g_warning("%s: %s", file->path, reason);
    file->was_logged = true;
    file->wanted = false;
    set_reason(file, reason);

    int64_t now = monotonic_ns();
    if (problem == PROBLEM_SLOW || problem == PROBLEM_BAD_FILE)
        file->unread_until_ns = problem == PROBLEM_SLOW ? now + SLOW_FILE_REST_NS : INT64_MAX;
    give_up_table(file, problem == PROBLEM_PASSING ? now
                        : problem == PROBLEM_SLOW  ? file->unread_until_ns
                                                   : 0);
    publish(files, file);
    eventfd_write(files->change_fd, 1);
}

FileLoan *files_lend(Files *files, uint32_t id)
{
    LOCK(files);
    const File *file = find(files, id);
    FileLoan *loan = g_new0(FileLoan, 1);
    loan->file = (SymbolFile){
        .id = id, .fd = -1, .root_fd = -1, .path = g_strdup(file ? file->path : "[unknown]")};
    loan->problem =
        g_strdup(file ? file->problem : "too many files at once: raise the memory limit");
    if (!file)
        return loan;

    loan->device = file->key.device;
    loan->was_evicted = file->was_evicted;
    loan->was_too_big = file->was_too_big;
    loan->stamp = file->stamp;
    if (file->python)
        loan->python = *file->python;
    if (file->fd >= 0 && monotonic_ns() >= file->unread_until_ns) {
        loan->file.fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
        loan->file.root_fd = fcntl(file->root_fd, F_DUPFD_CLOEXEC, 0);
    }
    return loan;
}

bool file_loan_is_intact(const FileLoan *loan)
{
    FileStamp now = file_stamp(loan->file.fd);
    return now.size == loan->stamp.size && now.modified_ns == loan->stamp.modified_ns;
}

void file_loan_free(FileLoan *loan)
{
    if (!loan)
        return;
    g_auto(Fd) fd = loan->file.fd, root_fd = loan->file.root_fd;
    g_free((char *)loan->file.path);
    g_free(loan->problem);
    g_free(loan);
}

FilesUse files_use_now(Files *files)
{
    LOCK(files);
    return (FilesUse){files->by_use.length, files->open, files->opening, files->lease.bytes,
                      files->interpreters};
}

Files *files_new(Sampler *sampler, const Budget *budget)
{
    Files *files = g_new0(Files, 1);
    *files = (Files){sampler, *budget, .change_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    files->lease.account = ACCOUNT_PATHS;
    files->by_id = g_hash_table_new(NULL, NULL);
    files->opener = opener_new(sampler, take_opened, files);

    File *vdso = add(files, FILE_VDSO, "[vdso]");
    vdso->fd = own_maps_copy_vdso();
    vdso->stamp = file_stamp(vdso->fd);
    files->open += vdso->fd >= 0;
    want_table(files, vdso);
    return files;
}

void files_free(Files *files)
{
    if (!files)
        return;
    opener_free(files->opener);
    while (files->by_use.head)
        forget(files, files->by_use.head->data);
    g_hash_table_unref(files->by_id);
    g_queue_clear(&files->wanted);
    close(files->change_fd);
    g_free(files);
}

int files_change_fd(const Files *files)
{
    return files->change_fd;
}
