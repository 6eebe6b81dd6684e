/* Names come from profiled programs. These keep them text wherever they are shown. */
#pragma once

/* A copy that is valid UTF-8, with each control or text-direction character replaced by '?'. */
char *text_printable(const char *text);
/* The cells that such a copy takes on a terminal. `text` is valid UTF-8. */
int text_columns(const char *text);
