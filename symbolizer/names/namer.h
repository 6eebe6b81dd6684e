/* Answers requests for names, inside the sandbox. A file is opened only when a request holds an
 * address that the cache, which is bounded, does not cover. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "symbolizer/request.h"

typedef struct Namer Namer;

typedef struct {
    size_t memory_bytes;
    bool full_names;
    FileOpener open_file;
} NamerOptions;

Namer *namer_new(const NamerOptions *options);
void namer_free(Namer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namer, namer_free)

/* How much of its memory it cannot have for the next requests. */
void namer_do_without(Namer *namer, size_t bytes);

/* A batch as in batch.h. Errors are SYMBOLIZER_ERROR. */
GBytes *namer_answer(Namer *namer, const NamesRequest *request, const uint64_t *offsets,
                     size_t count, GError **error);
