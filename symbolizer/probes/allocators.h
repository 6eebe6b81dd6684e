/* The functions of glibc, musl, jemalloc, tcmalloc and mimalloc that give out and take back blocks.
 */
#pragma once

#include <stdbool.h>

#include "symbolizer/probe_site.h"

/* 0 for any other symbol. */
enum signature allocator_signature(const char *symbol);
/* Only a file with this is an allocator. C++'s `new` elsewhere merely calls one. */
bool allocator_is_malloc(const char *symbol);
