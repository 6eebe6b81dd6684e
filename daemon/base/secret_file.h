/* A password or a token, from the file that holds it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The file's one line, without the byte order mark and the white space that editors add. */
char *read_secret(const char *path, GError **error);
/* Whether the text has a character that an HTTP header cannot hold. */
bool breaks_header(const char *text);
