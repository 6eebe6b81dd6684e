/* Which files are known and open: they come with a report, and go when no epoch needs them. */
#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "capture/files/files_private.h"

#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define MAX_RETRY_DOUBLINGS 11
/* After this many failures to open a file, samples stop bringing copies of their stacks for it. */
#define FAILURES_BEFORE_GIVING_UP 3
/* Beside a File and its path: its problem, and its places in the tables. */
#define FILE_OVERHEAD_BYTES 192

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

void file_forget(Files *files, File *file)
{
    sampler_forget_file(files->sampler, &file->key);
    if (file_has_walked_runtime(file))
        sampler_set_layout(files->sampler, file->id, NULL);
    close_file(files, file);
    g_queue_unlink(&files->by_use, &file->recency);
    g_hash_table_remove(files->by_id, GUINT_TO_POINTER(file->id));
    lease_resize(&files->lease,
                 files->lease.bytes - MIN(file_bytes(file->path), files->lease.bytes));
    g_free(file->path);
    g_free(file->problem);
    g_free(file->runtime);
    g_free(file);
}

static void touch(Files *files, File *file, uint32_t epoch, int64_t now)
{
    bool was_needed = file_is_needed(files, file);
    if ((int32_t)(epoch - file->used_epoch) > 0)
        file->used_epoch = epoch;
    files->newly_needed += !was_needed && file_is_needed(files, file);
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
        if (!file_is_needed(files, file) && (file->fd >= 0 || !must_be_open))
            return file;
    }
    return NULL;
}

/* The sampler adds entries before we hear of them, so its table needs some slack. */
static void keep_table_in_bounds(Files *files)
{
    for (File *file; files->by_use.length > files->budget.known_files / 4 * 3 &&
                     (file = least_used(files, false));)
        file_forget(files, file);
}

static File *add_if_room(Files *files, uint32_t id, const char *path)
{
    while (!lease_resize(&files->lease, files->lease.bytes + file_bytes(path))) {
        File *file = least_used(files, false);
        if (!file)
            return NULL;
        file_forget(files, file);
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
        file_publish(files, file);
    }
    return file;
}

static void fail_to_open(File *file, const char *reason)
{
    int64_t now = monotonic_ns();
    file_set_reason(file, reason);
    file->wanted = false;
    file->report_after_ns = now + (FIRST_RETRY_NS << MIN(file->failures, MAX_RETRY_DOUBLINGS));
    if (++file->failures >= FAILURES_BEFORE_GIVING_UP)
        file_give_up_table(file, now);
}

static void take_opened(uint32_t id, const OpenResult *result, void *context)
{
    Files *files = context;
    LOCK(files);
    File *file = file_by_id(files, id);
    bool was_open = file->fd >= 0;
    files->opening--;
    file->opening_since_ns = 0;
    g_cond_broadcast(&files->has_opened);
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
            file_set_reason(file, NULL);
        file_retry_table(file, monotonic_ns());
        /* A walk that starts in a runtime's generated code never gets to ask for its file. */
        file->wanted |= file->table == TABLE_NOT_LOADED && runtime_is_likely_in(file->path);
        if (file->wanted && !was_open)
            file_queue_table(files, file);
    }
    file_publish(files, file);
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
           g_str_has_prefix(path, "/SYSV");
}

/* A sound hash, since the owner of a FUSE mount chooses most of what goes into it. */
static uint64_t lineage_of(struct file_identity identity)
{
    identity.key.ctime_ns = 0;
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)&identity, sizeof(identity));
    digest[2 * sizeof(uint64_t)] = '\0';
    return g_ascii_strtoull(digest, NULL, 16);
}

void files_report(Files *files, const struct path_message *message, const char *path)
{
    LOCK(files);
    int64_t now = monotonic_ns();
    File *file = file_by_id(files, message->head.id) ?: add_if_room(files, message->head.id, path);
    if (!file) {
        sampler_forget_file(files->sampler, &message->identity.key);
        return;
    }
    file->key = message->identity.key;
    file->lineage = file->lineage ?: lineage_of(message->identity);
    touch(files, file, message->head.epoch, now);
    keep_table_in_bounds(files);

    if (is_plain_memory(path) || runtime_generates_code_in(path, false)) {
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
    file_publish(files, file);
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
        File *file = file_by_id(files, previous);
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
        files->inherited += file_is_needed(files, file);
        if (file->retry_table_ns && !file->failures) {
            file_retry_table(file, now);
            file_publish(files, file);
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
    file_publish(files, file);
}

bool files_begin_closing(Files *files)
{
    LOCK(files);
    bool any = false;
    for (GList *link = files->by_use.head; link; link = link->next) {
        File *file = link->data;
        if (file->fd >= 0 && !file_is_needed(files, file)) {
            any = file->closing = true;
            file_publish(files, file);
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
        if (file->closing && !file_is_needed(files, file))
            close_file(files, file);
    }
}

FilesUse files_use_now(Files *files)
{
    LOCK(files);
    return (FilesUse){files->by_use.length, files->open, files->opening, files->lease.bytes,
                      files->runtimes};
}

/* It is the same in every 64-bit process, and ends in its section headers. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *elf = (const void *)getauxval(AT_SYSINFO_EHDR);
    g_auto(Fd) fd = elf ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    return elf && write(fd, elf, elf->e_shoff + elf->e_shnum * sizeof(Elf64_Shdr)) > 0
               ? g_steal_fd(&fd)
               : -1;
}

Files *files_new(Sampler *sampler, const Budget *budget)
{
    Files *files = g_new0(Files, 1);
    *files = (Files){sampler, *budget, .change_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    files->lease.account = ACCOUNT_PATHS;
    files->by_id = g_hash_table_new(NULL, NULL);
    files->opener = opener_new(sampler, take_opened, files);

    File *vdso = add(files, FILE_VDSO, "[vdso]");
    vdso->fd = copy_vdso();
    vdso->stamp = file_stamp(vdso->fd);
    files->open += vdso->fd >= 0;
    files_table(files, FILE_VDSO);
    return files;
}

void files_free(Files *files)
{
    if (!files)
        return;
    opener_free(files->opener);
    while (files->by_use.head)
        file_forget(files, files->by_use.head->data);
    g_hash_table_unref(files->by_id);
    g_queue_clear(&files->wanted);
    close(files->change_fd);
    g_free(files);
}

int files_change_fd(const Files *files)
{
    return files->change_fd;
}
