/* Names addresses from one perf map or jitdump file, reading only what has been appended since the
 * last time. The names stay in the file. A file that was written anew is read anew. May wait for
 * the file system. Not thread-safe. */
#pragma once

#include "capture/jit/code_index.h"

#define JIT_MAX_FILE_MIB 256
#define JIT_MAX_NAME_BYTES 1024

/* Starts as all zeros. */
typedef struct {
    CodeIndex index;
    uint64_t device, inode;
    uint64_t position;    /* of the next record */
    uint64_t last_offset; /* of the one before */
    guint fingerprint;    /* of the start of the file, and of that record */
    /* Once entries have been dropped for room: when the file may be read from its start again. */
    int64_t reread_after_ns;
} CodeMap;

void code_map_clear(CodeMap *map);

typedef struct {
    const uint64_t *addresses; /* sorted */
    size_t count;
    char **names; /* the answers, as GRefStrings; those that are set already stay */
    /* Past this, the index keeps only the entries that hold these addresses. */
    size_t max_bytes;
    int64_t deadline_ns; /* monotonic */
} CodeQuestion;

/* An entry that has not been read may replace any other. So a file that cannot be read to its end
 * gives no names, and an error that goes after the file's name: "is damaged". Entries that were
 * dropped for room cost only their own names, and are an error too. */
bool code_map_answer(CodeMap *map, JitFormat format, int fd, const CodeQuestion *question,
                     GError **error);
