/* Opens the files that the child asks for, and sends it their descriptors.
 *
 * On a dead FUSE or NFS mount, open, read and even close never return. So each errand runs on a
 * thread of its own that nobody waits for: the caller only ever waits for the child. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sends one WIRE_FILE for the file `fd`. Fails at once, with SYMBOLIZER_ERROR_TIMEOUT, while an
 * earlier errand is stuck on the same file system. When too many are stuck, or with `disks_only`,
 * only files on block devices are still opened: any user can mount more FUSE file systems. */
bool file_broker_send_subject(int socket, int fd, bool disks_only, GError **error);

/* Sends one WIRE_FILE for `path`. With a `root_fd`, neither a link nor ".." leads out of that
 * folder; with AT_FDCWD the path is our own. Only a regular ELF file is handed over. */
bool file_broker_send_path(int socket, int root_fd, const char *path, GError **error);

/* Opens it likewise on the caller's thread, which may never return. A descriptor, or -errno. */
int file_broker_open(int root_fd, const char *path);
