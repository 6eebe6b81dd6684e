/* Why a file could not be read. The child and the parent use the same codes. */
#pragma once

#include <glib.h>

#define SYMBOLIZER_ERROR g_quark_from_static_string("symbolizer-error")

typedef enum {
    SYMBOLIZER_ERROR_BAD_FILE, /* not ELF, truncated or corrupt */
    SYMBOLIZER_ERROR_TOO_BIG,  /* over the memory limit */
    SYMBOLIZER_ERROR_CRASHED,  /* the child died on this file */
    SYMBOLIZER_ERROR_TIMEOUT,
    SYMBOLIZER_ERROR_SYSTEM, /* no fault of the file: try again later */
} SymbolizerError;
