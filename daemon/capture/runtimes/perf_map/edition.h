/* One edition of a perf map or jitdump file: what is appended from one rewriting to the next.
 *
 * The index holds the code as it was at a point that all samples still to come have passed. The
 * history since then is read from the file for each question, and so are the names. An edition that
 * has been overwritten can only be read if it was copied in time. May wait for the file system. Not
 * thread-safe. */
#pragma once

#include "capture/runtimes/perf_map/tenancy.h"

#define JIT_MAX_NAME_BYTES 1024

/* Starts as all zeros. */
typedef struct {
    uint64_t size, first_size; /* at the last look, and at the first */
    uint64_t fingerprint;
    char *copy; /* of `size` bytes, or NULL */

    CodeIndex index;
    uint64_t indexed, indexed_time_ns; /* the place of the next record, and the time of the last */
    /* Once entries have been dropped for room: when the file may be read from its start again. */
    int64_t reread_after_ns;
    bool reuses_addresses;
} Edition;

typedef struct {
    JitFormat format;
    int fd;              /* -1 for an edition that has been overwritten */
    bool has_times;      /* places are times */
    int memory_fd;       /* the process's /proc/PID/mem, or -1 */
    int64_t deadline_ns; /* monotonic */
} EditionFile;

void edition_clear(Edition *edition);
/* Frees all that it holds. From then on it knows nothing of any address. */
void edition_give_up(Edition *edition);
size_t edition_bytes(const Edition *edition);

/* Whether the file, which now has `size` bytes, still starts with this edition. */
bool edition_is_in(const Edition *edition, int fd, uint64_t size);
/* Takes note of what has been appended. It stays copied while it has at most `max_copy` bytes. */
void edition_grow(Edition *edition, int fd, uint64_t size, size_t max_copy);

/* These fail with an error that goes after the file's name: "is damaged". */

/* Moves the index on to `size`. Past `max_bytes` it keeps only what the tenancy wants, if any. */
bool edition_index(Edition *edition, const EditionFile *file, uint64_t size, size_t max_bytes,
                   const Tenancy *tenancy, GError **error);
/* Tells its history as that of the edition `number`, in `max_bytes` with the tenancy. */
bool edition_tell(Edition *edition, const EditionFile *file, uint32_t number, size_t max_bytes,
                  Tenancy *tenancy, GError **error);
