/* Names come from profiled programs. These keep them text wherever they are shown. */
#pragma once

#include <stddef.h>

/* A copy that is valid UTF-8, with each control or text-direction character replaced by '?'. */
char *text_printable(const char *text);
/* A copy that is valid UTF-8, with "\xNN" for each byte that is not, so that names stay apart. */
char *text_escape_invalid(const char *bytes, size_t length);
/* The cells that such a copy takes on a terminal. `text` is valid UTF-8. */
int text_columns(const char *text);
