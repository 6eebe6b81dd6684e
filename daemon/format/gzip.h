/* Gzip in memory. Equal input gives equal output. */
#pragma once

#include <glib.h>

#define GZIP_FASTEST 1

GBytes *gzip_compress(GBytes *plain, int level);
/* What is not gzip comes back as it is. Fails as soon as the output would pass `max_bytes`. */
GBytes *gzip_expand(GBytes *packed, size_t max_bytes, GError **error);
