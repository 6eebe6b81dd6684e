/* Paths inside another root folder, as its own processes see them: neither ".." nor an absolute
 * link leads out of it. `root` is a descriptor of the folder; with -1, nothing is found. */
#pragma once

#include <stdbool.h>

#include "base/file.h"

/* The folder as a `root`, or -1. */
int open_root(const char *folder);
/* An O_PATH descriptor, which does not act on a device; or -1. */
int open_in_root(int root, const char *path);

/* As file_read and folder_list, for callers that need no reason. */
char *file_read_in_root(int root, const char *path, size_t max_bytes, struct stat *info);
GStrv folder_list_in_root(int root, const char *path, const char *glob);

bool has_folder_in_root(int root, const char *path);
/* What the link `name` holds, or NULL. */
char *link_read_in_root(int root, const char *folder, const char *name);
