/* Confines the calling process, which must have one thread, for good. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Afterwards it has no capabilities, may allocate `memory_bytes` more, and can only read the
 * descriptors that it has or receives, and talk on `socket`. Other system calls fail with EPERM. */
bool sandbox_enter(int socket, size_t memory_bytes, GError **error);
/* Inside: from now on it does without `bytes` of that memory. */
void sandbox_withhold(size_t bytes);
