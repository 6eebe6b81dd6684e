/* The name and the contents of one file of the history. docs/history.md describes both. */
#pragma once

#include "profile/profile.h"

#define WINDOW_SUFFIX ".pb.gz"
#define WINDOW_MAX_LEVEL 9

/* Windows are numbered as they close, so their order does not depend on the clock. */
typedef struct {
    uint64_t first, last; /* the numbers of the windows that the file holds */
    unsigned level;       /* 0 as captured; higher once merged and pruned */
    int64_t start_ns, end_ns;
} WindowName;

char *window_name_format(const WindowName *name, const char *suffix);
/* Accepts only what window_name_format writes. Returns the suffix, within `text`, or NULL. */
const char *window_name_parse(const char *text, WindowName *name);
bool window_name_equal(const WindowName *a, const WindowName *b);

/* What a file tells of itself without being unpacked. */
typedef struct {
    size_t plain_bytes; /* as pprof */
    size_t tree_bytes;  /* as a Profile */
    size_t read_bytes;  /* the peak while it is read and decoded */
    size_t summary_offset, summary_size;
    size_t crc_offset; /* `crc` covers the file from here on; 0 in format 1, which has none */
    uint32_t crc;
} WindowFacts;

#define WINDOW_HEAD_BYTES 28
#define WINDOW_TAIL_BYTES 4
/* From the first and the last bytes of a file of `size` bytes. */
WindowFacts window_facts(const uint8_t *head, const uint8_t *tail, size_t size);
WindowFacts window_facts_of(GBytes *contents);

/* No file that is stored takes more memory than this to read. */
size_t window_max_read_bytes(void);

/* The most memory that window_encode takes beside the window. */
size_t window_encode_bytes(const Profile *window);
GBytes *window_encode(const Profile *window);
/* Fails for a file that is damaged, foreign, or of a later format. */
Profile *window_decode(GBytes *bytes, GError **error);
