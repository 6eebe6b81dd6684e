/* One request's way through the windows of a span, the open one included. */
#pragma once

#include "control/routes.h"
#include "history/stored.h"

#define WALK_PATIENCE_NS (20 * NS_PER_S)

typedef struct Walk Walk;
struct Walk {
    Request *request;
    Backend *backend;
    /* Returns false to end the walk, which fails if it has set `error`. */
    bool (*take)(Walk *walk, StoredWindow *window, size_t index, size_t count);
    void *context;
    Work work;
    GError *error;

    size_t open_bytes; /* at least what the open window takes to read */
    GMutexLocker *peeking;
};

/* From the parameters PREFIXsince and PREFIXuntil. The parameter `full` overrides `depth`. */
bool walk_read_span(const Walk *walk, const char *prefix, ReadDepth depth, Span *span,
                    GError **error);
/* Taking the open window borrows the work's lease, so a walk whose work has begun goes without. */
bool walk_span(Walk *walk, const Span *span, GError **error);
