/* How a module tells where its memory is, for `dump --type self-memory`. */
#pragma once

#include <stddef.h>

typedef struct MemoryReport MemoryReport;
struct MemoryReport {
    /* `path` names owner and structure, outermost first: "capture;stack store;frames". */
    void (*add)(MemoryReport *report, const char *path, size_t bytes);
};
