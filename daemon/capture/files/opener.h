/* Opens the very file that a process has mapped. A file system may never answer, so each has a
 * queue of its own, served by a thread that nobody waits for. Thread-safe. */
#pragma once

#include "capture/sampler/sampler.h"

typedef struct Opener Opener;

typedef struct {
    uint32_t id;
    struct file_identity identity;
    uint64_t start, end; /* the mapping */
    uint32_t tid, pid, parent_pid;
    const char *path; /* inside the process's root */
} OpenRequest;

/* What shows that an open file has been written to. */
typedef struct {
    uint64_t size;
    int64_t modified_ns;
} FileStamp;

FileStamp file_stamp(int fd);

typedef struct {
    int fd, root_fd; /* O_PATH, or -1; the handler's to close */
    FileStamp stamp;
    int error; /* an errno value, where `fd` is -1 */
} OpenResult;

typedef void (*OpenHandler)(uint32_t id, const OpenResult *result, void *context);

Opener *opener_new(Sampler *sampler, OpenHandler handle, void *context);
/* The handler is not called afterwards. */
void opener_free(Opener *opener);

/* Returns false if that file system's queue is full. */
bool opener_submit(Opener *opener, const OpenRequest *request);
