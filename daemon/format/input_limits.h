/* What the readers refuse, so that no file takes all the memory or all day. */
#pragma once

#include "base/units.h"

#define MAX_INPUT_MIB 256 /* after gzip */
#define MAX_INPUT_BYTES (MAX_INPUT_MIB * MIB)
#define MAX_INPUT_DEPTH 16384
#define MAX_INPUT_FRAMES (1U << 27)  /* the sum of all stacks' depths */
#define MAX_INPUT_ENTRIES (1U << 24) /* in each table of a pprof file */
#define MAX_INPUT_COLUMNS 32
#define MAX_INPUT_LABELS 256 /* on one sample */
#define MAX_INPUT_NAME_BYTES 65535
/* The sum of one column, signs aside. */
#define MAX_INPUT_TOTAL (INT64_C(1) << 62)
