/* A file descriptor in; unwind rows or names out.
 *
 * The files are untrusted, so a Symbolizer parses them in a sandboxed child process, which it
 * starts on demand and again after a crash. The time limit counts work and the wait for a file
 * system, even one that never answers, but not the wait for a CPU. A Symbolizer serves one thread
 * at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "symbolizer/batch.h"
#include "symbolizer/error.h"
#include "symbolizer/request.h"
#include "symbolizer/runtime.h"

typedef struct Symbolizer Symbolizer;

/* What a child takes before it allocates anything: mostly its libraries' relocated data. */
#define SYMBOLIZER_IDLE_BYTES ((size_t)1700 * 1024)

typedef struct {
    size_t memory_bytes; /* what the child may allocate */
    int64_t timeout_ns;  /* for one call */
    bool symbols_only;   /* no source lines or inlined frames */
    bool full_names;     /* demangle with parameters and template arguments */
    /* For a daemon, which asks about the same files in every window: a function gets lines only if
     * the cache can keep them, and then has them every time. */
    bool recurring;
    /* Space-separated debuginfod servers, or NULL; and the folder that keeps their files. */
    const char *debuginfod_urls;
    const char *debuginfod_cache;
    size_t debuginfod_cache_bytes;
    const char *debug_copies; /* the folder for those of debug_copies.h, or NULL */
} SymbolizerOptions;

/* The descriptors stay the caller's, and may be O_PATH. */
typedef struct {
    uint64_t id; /* stands for these exact contents */
    int fd;
    int root_fd;      /* the root folder of a process that maps the file, or -1 */
    const char *path; /* inside that root */
    bool by_address;  /* names are asked for by ELF virtual address: a debug file has no offsets */
    /* Or 0. Unlike the id it outlasts a rename or an unlink, but may outlast new contents too. */
    uint64_t lineage;
} SymbolFile;

#define SUMMARY_BUILD_ID_CHARS 128
#define SUMMARY_MAX_SEGMENTS 8

typedef struct {
    uint64_t offset, size, address;
} CodeSegment;

/* What a file is good for. */
typedef struct {
    char build_id[SUMMARY_BUILD_ID_CHARS + 1]; /* hex, or "" */
    uint8_t has_symtab, has_dwarf;
    CodeSegment code[SUMMARY_MAX_SEGMENTS]; /* zeros after the last, and in a debug file */
    uint64_t image_address;                 /* of the file's first byte, by its first segment */
} FileSummary;

Symbolizer *symbolizer_new(const SymbolizerOptions *options);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* The file's table, laid out as in unwind_row.h. */
GBytes *symbolizer_rows(Symbolizer *symbolizer, const SymbolFile *file, GError **error);

bool symbolizer_runtime(Symbolizer *symbolizer, const SymbolFile *file, struct runtime_facts *facts,
                        GError **error);

/* All zeros where the file cannot be read. */
FileSummary symbolizer_summary(Symbolizer *symbolizer, const SymbolFile *file);

/* Names the instructions at these file offsets. */
SymbolBatch *symbolizer_names(Symbolizer *symbolizer, const SymbolFile *file,
                              const uint64_t *offsets, size_t count, GError **error);

/* A SiteList, for the functions whose names match the patterns, or without any for the file's
 * allocator. It stops soon after MAX_SITES. */
GBytes *symbolizer_sites(Symbolizer *symbolizer, const SymbolFile *file, char **patterns,
                         GError **error);
/* A SiteList with the one at that offset, if a caller resumes there. */
GBytes *symbolizer_caller_site(Symbolizer *symbolizer, const SymbolFile *file, uint64_t offset,
                               GError **error);
/* Up to MAX_NEAREST hints, as in request.h, for a pattern that matches nothing. */
GStrv symbolizer_nearest(Symbolizer *symbolizer, const SymbolFile *file, const char *pattern);
/* Whether the file tells of an inlined function of that name. */
bool symbolizer_is_inlined(Symbolizer *symbolizer, const SymbolFile *file, const char *pattern);

/* From now on the child may allocate only `child_bytes`, its caches included, and an answer may
 * have `answer_bytes`. What fails for that is tried again once there is more room. */
void symbolizer_set_room(Symbolizer *symbolizer, size_t child_bytes, size_t answer_bytes);
/* Calls end at this moment of the monotonic clock, through no fault of their file. In the second
 * half of the time until then, they leave DWARF for later. */
void symbolizer_set_deadline(Symbolizer *symbolizer, int64_t deadline_ns);

/* Ends the child, and so frees its memory and its caches. The next call starts another. */
void symbolizer_rest(Symbolizer *symbolizer);

typedef struct {
    int pid; /* the child's, or 0 */
    uint64_t restarts;
    int64_t cpu_ns; /* of this child */
} SymbolizerStats;
/* Any thread may call these. */
SymbolizerStats symbolizer_stats(Symbolizer *symbolizer);
int symbolizer_pid(Symbolizer *symbolizer);

/* A program that uses a Symbolizer calls this first in main(): in the child it never returns. */
void symbolizer_enter_if_child(int argc, char **argv);
