/* Where functions start in code that has no unwind entries, and so no other trace of them. */
#pragma once

#include "symbolizer/unwind/image.h"

/* Sorted addresses. The first is the gap's own. Each function reaches to the next. It searches the
 * file for what leads into the gap if `search_bytes_left` can pay for that. */
GArray *starts_find(const Image *image, Region gap, size_t *search_bytes_left);
