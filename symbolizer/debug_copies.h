/* Copies of the debug files that have named running code. An upgrade removes the debug file while
 * the old program runs on, and a descriptor that was kept for it would block `umount`.
 *
 * A copy belongs to one profiled file, by its lineage, and never to a build ID, which anyone can
 * forge. After debug_copies_new(), no call waits for a file system. */
#pragma once

#include <stdint.h>

typedef struct DebugCopies DebugCopies;

/* Takes over the copies that are in the folder, as in use. NULL without a folder, and the rest
 * accept that. */
DebugCopies *debug_copies_new(const char *folder);
void debug_copies_free(DebugCopies *copies);

/* Copies the file in the background, unless there is a copy or no room. `role` is one of the COPY_
 * names of request.h, and `root_fd` is as for the file broker. */
void debug_copies_make(DebugCopies *copies, uint64_t lineage, const char *role, int root_fd,
                       const char *path);
/* Its path, or NULL. */
char *debug_copies_find(DebugCopies *copies, uint64_t lineage, const char *role);
/* The copies of a file that is in use give way to no other. Now and then this has those removed
 * that have not been used for a week. */
void debug_copies_note_use(DebugCopies *copies, uint64_t lineage);
