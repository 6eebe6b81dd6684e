/* For a pattern that no function matches: what may have been meant. */
#pragma once

#include "symbolizer/probes/functions.h"

/* As symbolizer_nearest() has them, with a newline after each. */
GBytes *hints_nearest(Functions *functions, const char *pattern);
/* Empty unless it is the name of a function that has been inlined. */
GBytes *hints_inlined(Functions *functions, const char *pattern);
