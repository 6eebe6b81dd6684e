/* Both ends of /v1/windows. Each window is its index, the number of windows and its size, as
 * big-endian 32-bit numbers, and then its bytes as the history encodes them. */
#pragma once

#include <stdio.h>

#include "history/read_ahead.h"

/* Returns false once `out` has failed. A damaged window is left out. */
bool window_stream_write(FILE *out, StoredWindow *window, size_t index, size_t count);

/* A window that cannot be read is left out with a warning. */
ReadAhead *window_reader_new(WindowVisitor visit, void *context);
/* Takes the whole windows off the front of `received`. Returns false once the visitor has. */
bool window_reader_feed(ReadAhead *reader, GByteArray *received);
