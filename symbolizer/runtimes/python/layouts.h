/* The layout of each version of CPython that is known. */
#pragma once

#include "symbolizer/runtimes/python/layout.h"
#include "symbolizer/unwind/bytes.h"

/* `runtime` is _PyRuntime as the file holds it. False for a version that is not known, and for
 * published offsets that make no sense. */
bool layout_find(unsigned minor, Bytes runtime, struct python_layout *layout);
