/* Reads a file that someone else controls: never waits on a pipe or a device, never reads more
 * than a limit. */
#pragma once

#include <glib.h>
#include <sys/stat.h>

/* The content, followed by a NUL. `info` may be NULL; its st_size is the length that was read. A
 * missing file is an ERROR_NOT_FOUND. */
char *file_read(const char *path, size_t max_bytes, struct stat *info, GError **error);

/* The names in a folder that match a glob, sorted. A missing folder has none. */
GStrv folder_list(const char *path, const char *glob, GError **error);
/* The same, of the first `most` that it meets. */
GStrv folder_list_some(const char *path, const char *glob, unsigned most, GError **error);
