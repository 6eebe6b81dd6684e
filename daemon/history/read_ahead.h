/* Decoding is most of a long dump. So windows are loaded a few ahead, on the cores that the caller
 * leaves free, and visited in order on the caller's thread. */
#pragma once

#include "history/history.h"

typedef struct ReadAhead ReadAhead;

/* Runs on any thread. Returns NULL for a window that is to be left out. */
typedef Profile *(*WindowLoader)(void *source);

ReadAhead *read_ahead_new(WindowLoader load, GDestroyNotify free_source, WindowVisitor visit,
                          void *context);
/* Visits what is left first. */
void read_ahead_free(ReadAhead *ahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadAhead, read_ahead_free)

/* Takes over `source`. Returns false once the visitor has. */
bool read_ahead_add(ReadAhead *ahead, void *source, size_t index, size_t count);
