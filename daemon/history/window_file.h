/* The name and the contents of one file of the history. docs/internals/history.md has both. */
#pragma once

#include "profile/profile.h"

#define WINDOW_SUFFIX ".pb.gz"
#define WINDOW_MAX_LEVEL 9

/* The least that has been done to all of a file. In format 1, each above the first was pruned. */
enum {
    LEVEL_CAPTURED,
    LEVEL_MERGED,
    LEVEL_STRIPPED, /* of lines and addresses */
    LEVEL_THINNED,
};

/* Windows are numbered as they close, so their order does not depend on the clock. */
typedef struct {
    uint64_t first, last; /* the numbers of the windows that the file holds */
    unsigned level;
    int64_t start_ns, end_ns;
} WindowName;

char *window_name_format(const WindowName *name, const char *suffix);
/* Accepts only what window_name_format writes. Returns the suffix, within `text`, or NULL. */
const char *window_name_parse(const char *text, WindowName *name);
bool window_name_equal(const WindowName *a, const WindowName *b);

/* What a file tells of itself without being unpacked. */
typedef struct {
    size_t read_bytes; /* the peak memory while it is read and decoded */
    size_t work_bytes; /* as profile_work_bytes */
    size_t summary_offset, summary_size;
    size_t crc_offset; /* `crc` covers the file from here on; 0 in format 1, which has none */
    uint32_t crc;
} WindowFacts;

#define WINDOW_HEAD_BYTES 28
#define WINDOW_TAIL_BYTES 4
/* From the first and the last bytes of a file of `size` bytes. */
WindowFacts window_facts(const uint8_t *head, const uint8_t *tail, size_t size);
WindowFacts window_facts_of(GBytes *contents);

/* No file that is stored takes more memory than this to read, nor than that to rewrite. A window
 * whose profile_work_bytes is within the first is stored whole. */
size_t window_max_read_bytes(void);
size_t window_max_work_bytes(void);
bool window_is_within_limits(GBytes *contents);

/* Quickly, for a fresh window. The profile_work_bytes of the window cover both of these. */
GBytes *window_encode(const Profile *window);
/* Smaller, and with a summary if it is large. */
GBytes *window_encode_to_keep(const Profile *window);
/* Like profile_thinned, but leaves each service some stacks. NULL if that gains too little. */
Profile *window_thinned(const Profile *window, double keep);
/* Fails for a file that is damaged, foreign, or of a later format. */
Profile *window_decode(GBytes *bytes, GError **error);
