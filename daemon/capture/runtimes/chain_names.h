/* Names the frames that bpf/runtimes/chain.h has added. */
#pragma once

#include "capture/runtimes/code_text.h"
#include "capture/runtimes/runtime.h"

typedef struct {
    const char *module;
    FrameKind kind;
    /* `detail` is the walker's own. Any texts are safe. */
    char *(*compose)(const char *function, const char *class, const char *file, uint32_t detail);
} ChainLanguage;

/* For a Runtime's `name`. */
void chain_names_add(const ChainLanguage *language, Dictionary *codes, const uint64_t *frames,
                     size_t count, FrameSink *sink);
