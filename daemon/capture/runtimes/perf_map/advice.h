/* What to tell the owner of a runtime whose generated code costs names or whole stacks. */
#pragma once

#include "capture/runtimes/perf_map/process.h"

/* It has no usable map. */
const char *advice_for_names(Compiler runtime);
/* It has one, but not every address is in it. */
const char *advice_for_gaps(Compiler runtime);
const char *advice_for_stacks(Compiler runtime);
