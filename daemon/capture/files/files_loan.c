#include <fcntl.h>

#include "base/fd.h"
#include "capture/files/files_private.h"

/* An epoch's last sample may have asked for a file that was closed. */
static const File *await_opening(Files *files, uint32_t id)
{
    for (;;) {
        const File *file = file_by_id(files, id);
        if (!file || file->fd >= 0 || !file->opening_since_ns)
            return file;
        int64_t stuck_ns = file->opening_since_ns + STUCK_OPENING_NS;
        if (monotonic_ns() >= stuck_ns)
            return file;
        g_cond_wait_until(&files->has_opened, &files->lock, stuck_ns / NS_PER_US + 1);
    }
}

FileLoan *files_lend(Files *files, uint32_t id)
{
    LOCK(files);
    const File *file = await_opening(files, id);
    FileLoan *loan = g_new0(FileLoan, 1);
    loan->file = (SymbolFile){
        .id = id, .fd = -1, .root_fd = -1, .path = g_strdup(file ? file->path : "[unknown]")};
    loan->problem =
        g_strdup(file ? file->problem : "too many files at once: raise the memory limit");
    if (!file)
        return loan;

    loan->file.lineage = file->lineage;
    loan->device = file->key.device;
    loan->was_evicted = file->was_evicted;
    loan->was_too_big = file->was_too_big;
    loan->stamp = file->stamp;
    if (file->runtime)
        loan->runtime = *file->runtime;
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
