/* The default report of time off the CPU. */
#pragma once

#include "report/output.h"
#include "report/report.h"

/* `profile` is as for wait_rows_make, with the columns total, count and longest. `per_thread` is
 * the total of one thread that waits all the time, or 0. */
void wait_table_write(const Profile *profile, bool sets_idle_apart, double per_thread,
                      Report *report, Output *output);
