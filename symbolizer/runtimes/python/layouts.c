#include "symbolizer/runtimes/python/layouts.h"

#include <glib.h>

#include "symbolizer/runtimes/python/known_layouts.h"

/* _PyRuntime starts with _Py_DebugOffsets, and that with the same three words in every version. */
#define FIRST_TO_PUBLISH 13
#define COOKIE "xdebugpy"
#define FREE_THREADED_AT 16

/* A string that is not ASCII has a length and a pointer for its UTF-8 form before its data. */
#define WIDE_STRING_EXTRA_BYTES 16
/* From this version on, a free-threaded build has a byte for whether a string is interned. */
#define FIRST_WITH_INTERNED_BYTE 14
#define INTERNED_BYTE_EXTRA_BITS 6

static bool set_field(struct python_layout *layout, size_t at, uint64_t value)
{
    bool is_wide = at < AT(thread_next);
    memcpy((char *)layout + at, &value, is_wide ? 2 : 1);
    return value <= (is_wide ? UINT16_MAX : PYTHON_OBJECT_BYTES - 8);
}

static bool fill(size_t column, Bytes runtime, struct python_layout *layout)
{
    bool is_published = KNOWN_LAYOUTS[AT(minor)][column] >= FIRST_TO_PUBLISH;
    if (is_published && !bytes_start_with(runtime, COOKIE, strlen(COOKIE)))
        return false;

    *layout = (struct python_layout){.minor = KNOWN_LAYOUTS[AT(minor)][column]};
    for (size_t at = 0; at < AT(minor); at++) {
        uint64_t number = KNOWN_LAYOUTS[at][column];
        if (number &&
            !set_field(layout, at, is_published ? bytes_uint_at(runtime, number, 8) : number))
            return false;
    }
    if (layout->minor >= FIRST_WITH_INTERNED_BYTE && bytes_uint_at(runtime, FREE_THREADED_AT, 8))
        layout->string_state_shift = INTERNED_BYTE_EXTRA_BITS;
    return !is_published || set_field(layout, AT(string_wide_data),
                                      layout->string_ascii_data + WIDE_STRING_EXTRA_BYTES);
}

bool layout_find(unsigned minor, Bytes runtime, struct python_layout *layout)
{
    for (size_t column = 0; column < G_N_ELEMENTS(*KNOWN_LAYOUTS); column++)
        if (KNOWN_LAYOUTS[AT(minor)][column] == minor)
            return fill(column, runtime, layout);
    return false;
}
