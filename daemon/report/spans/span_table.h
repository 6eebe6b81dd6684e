/* The default report of timed calls: each function, the tree of their spans, and for each function
 * its histogram and the callers of its slowest calls. */
#pragma once

#include "report/output.h"

/* The profile is as spans_add_up takes it. */
void span_table_write(const Profile *profile, bool by_self, Report *report, Output *output);
