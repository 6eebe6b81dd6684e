/* The few functions that explain a difference, callees included. docs/internals/reports.md has the
 * method. */
#pragma once

#include "report/function_index.h"

#define CAUSE_CALLERS 2

typedef struct {
    const FunctionRow *function;
    /* The application's nearest functions through which most of its change comes. */
    FrameId callers[CAUSE_CALLERS];
    size_t caller_count;
} Cause;

/* Whether those of a function's values, in the columns of a difference, may be mere noise. */
typedef bool (*NoiseTest)(const FunctionRow *function, const int64_t *values, const void *context);

/* Of Cause, the weightiest first. The index is of a difference_new. */
GArray *causes_find(const FunctionIndex *index, NoiseTest is_noise, const void *context);
