/* The layout of each version of CPython that is known. */
#pragma once

#include <stddef.h>

#include "symbolizer/runtimes/python/layout.h"
#include "symbolizer/unwind/bytes.h"

#define AT(field) offsetof(struct python_layout, field)

/* Each number is at the index that its field has in a struct python_layout. */
typedef struct {
    uint8_t minor;
    uint16_t numbers[sizeof(struct python_layout)];
} KnownLayout;

/* `runtime` is _PyRuntime as the file holds it. False for a version that is not known, and for
 * published offsets that make no sense. */
bool layout_find(unsigned minor, Bytes runtime, struct python_layout *layout);

bool layout_is_free_threaded(Bytes runtime);
