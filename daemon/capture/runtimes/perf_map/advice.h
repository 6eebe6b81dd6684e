/* What to tell the owner of a runtime whose generated code costs names or whole stacks. */
#pragma once

#include "capture/runtimes/perf_map/process.h"

typedef struct {
    const char *for_names; /* it has no usable map */
    const char *for_gaps;  /* it has one, but not every address is in it */
    const char *for_stacks;
} Advice;

/* By Compiler. */
extern const Advice COMPILER_ADVICE[];
