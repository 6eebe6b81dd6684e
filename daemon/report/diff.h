/* What grew and shrank between two views that were made with the same options. */
#pragma once

#include "report/view.h"

/* Fails with ERROR_USAGE for a format that cannot show a difference. */
bool diff_check_format(ViewFormat format, GError **error);

/* As view_check, but a service or a label need only be on one side. */
bool diff_check(View *before, View *after, GError **error);
bool diff_write(View *before, View *after, FILE *out, GError **error);
