/* A difference as tables, in text or JSON. */
#pragma once

#include "report/comparison.h"

/* `both` is the difference_new of the two sides. */
void diff_tables_write(const Comparison *diff, const Profile *both, Report *report, FILE *out);
