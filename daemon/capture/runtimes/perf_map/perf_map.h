/* Generated code that a perf map or a jitdump file names: the step runtime of last resort. */
#pragma once

#include "capture/runtimes/runtime.h"

extern const Runtime PERF_MAP_RUNTIME;
