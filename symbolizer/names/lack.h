/* Why a file's names or lines are missing. */
#pragma once

#include <stdbool.h>

typedef enum {
    LACK_NONE,
    LACK_SPLIT_UNITS,
    LACK_SPLIT_UNPACKING,
    LACK_SYMBOLS,
    LACK_WRONG_BUILD,
    LACK_UNREADABLE,
    LACK_DOWNLOADING,
    LACK_ROOM, /* in the cache, for more lines */
    LACK_LINES,
} Lack;

/* Whether only the inlined calls of split units are missing. */
static inline bool lack_is_split(Lack lack)
{
    return lack == LACK_SPLIT_UNITS || lack == LACK_SPLIT_UNPACKING;
}
