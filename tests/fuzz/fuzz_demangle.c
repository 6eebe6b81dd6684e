// Covers: symbolizer/names/demangle.c
/* The input becomes an identifier in a C++ and in a Rust name, so that the shortening sees it as it
 * is: brackets, operators and all. */
#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "symbolizer/names/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autofree char *cxx = g_strdup_printf("_ZN1a%zux%sE", strlen(text) + 1, text);
    g_autofree char *rust =
        g_strdup_printf("_ZN%zux%s17h0123456789abcdefE", strlen(text) + 1, text);
    g_free(demangle(cxx, false));
    g_free(demangle(rust, false));
    return 0;
}
