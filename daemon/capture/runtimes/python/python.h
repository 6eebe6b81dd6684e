/* CPython, a chain runtime. bpf/runtimes/python.h reads its frames. */
#pragma once

#include "capture/runtimes/runtime.h"

extern const Runtime PYTHON_RUNTIME;
