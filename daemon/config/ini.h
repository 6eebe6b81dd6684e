/* The syntax of the configuration files. Lines may be of any length, and end in LF, CRLF or CR.
 * `#` and `;` start a comment at the start of a line or after a space, outside quotes.
 *
 * inih would save only the split at "=". It finds comments inside quotes, cuts a section's name at
 * 49 bytes, reports no section without keys, and does not end a line at CR. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Names come without the spaces around them, and a value as written, quotes included. */
typedef struct {
    bool (*section)(const char *name, void *context, GError **error);
    bool (*entry)(const char *key, const char *value, void *context, GError **error);
} IniHandlers;

/* Stops at the first error, and tells its line. */
bool ini_read(const char *text, size_t length, const IniHandlers *handlers, void *context,
              unsigned *line, GError **error);

/* The value without the quotes around it. */
char *ini_unquote(const char *value);
/* The items of a list. Commas and spaces separate them, outside quotes. */
GStrv ini_split(const char *value);
