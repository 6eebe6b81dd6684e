/* Paths inside another root folder, as its own processes see them: neither ".." nor an absolute
 * link leads out of it. `root` is a descriptor of the folder; with -1, nothing is found. */
#pragma once

#include <stdbool.h>

#include "base/file.h"

/* The folder as a `root`, or -1. */
int open_root(const char *folder);
/* An O_PATH descriptor, which does not act on a device; or -1. */
int open_in_root(int root, const char *path);

/* False where the kernel or a sandbox refuses that, and it finds nothing but in the daemon's root.
 */
bool can_open_in_roots(void);

#define ANY_OWNER ((uid_t)-1)

/* As file_read and folder_list_some, for callers that need no reason. Another's file is not opened.
 */
char *file_read_in_root(int root, const char *path, size_t max_bytes, uid_t owner);
GStrv folder_list_in_root(int root, const char *path, const char *glob);

bool has_folder_in_root(int root, const char *path);
/* What the link `name` holds, or NULL. */
char *link_read_in_root(int root, const char *folder, const char *name);
