/* Where functions start in code that has no unwind entries, and so no other trace of them. */
#pragma once

#include "symbolizer/unwind/image.h"

/* Sorted addresses. The first is the gap's own. Each function reaches to the next. */
GArray *starts_find(const Image *image, Region gap);
