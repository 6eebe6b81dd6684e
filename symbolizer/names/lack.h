/* Why a file's names or lines are missing. */
#pragma once

typedef enum {
    LACK_NONE,
    LACK_SPLIT_UNITS,
    LACK_SYMBOLS,
    LACK_WRONG_BUILD,
    LACK_UNREADABLE,
    LACK_DOWNLOADING,
    LACK_ROOM, /* in the cache, for more lines */
    LACK_LINES,
} Lack;
