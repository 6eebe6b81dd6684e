/* Both ends of /v1/windows. Each window is its index, the number of windows and its size, as
 * big-endian 32-bit numbers, and then its bytes as the history encodes them. */
#pragma once

#include <stdio.h>

#include "history/history.h"

/* Returns false once `out` has failed. */
bool window_stream_write(FILE *out, GBytes *window, size_t index, size_t count);

/* Set `visit` and `context`, and leave the rest zero. Windows are decoded on other threads, a few
 * ahead, and visited in order on the caller's. One that cannot be read is left out with a warning.
 */
typedef struct {
    WindowVisitor visit;
    void *context;
    GQueue decoding;
    bool stopped;
} WindowReader;

/* Takes the whole windows off the front of `received`. Returns false once the visitor has. */
bool window_reader_feed(WindowReader *reader, GByteArray *received);
/* Visits what is left. */
void window_reader_finish(WindowReader *reader);
