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

GBytes *window_encode(const Profile *window);
/* Fails for a file that is damaged, foreign, or of a later format. */
Profile *window_decode(GBytes *bytes, GError **error);
