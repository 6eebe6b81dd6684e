/* The text that `perf script` prints. Each event becomes a column, which sums its periods. */
#pragma once

#include "format/slice.h"
#include "profile/profile.h"

bool perf_script_recognise(Slice text);
/* On failure, `line` is the number of the line at fault, or 0. */
Profile *perf_script_read(Slice text, size_t *line, GError **error);
