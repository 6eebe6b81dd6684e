/* Answers requests for names, inside the sandbox. A file is opened only when a request holds an
 * address that the cache, which is bounded, does not cover. */
#pragma once

#include <glib.h>

#include "symbolizer/request.h"

typedef struct Namer Namer;

Namer *namer_new(const ChildSetup *setup, FileOpener open_file);
void namer_free(Namer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namer, namer_free)

/* A batch as in batch.h. `missing_bytes` is how much of its memory it cannot have just now. Errors
 * are SYMBOLIZER_ERROR. */
GBytes *namer_answer(Namer *namer, const NamesRequest *request, size_t missing_bytes,
                     GError **error);
/* Whether the last answer has freed much of the heap. One from the cache or from symbol tables
 * alone has not, and the next needs the little that it has. */
bool namer_has_left_holes(const Namer *namer);
