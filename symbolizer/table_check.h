/* Checks an unwind table that came from the sandbox, before anything else reads it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether no lookup, as unwind_row.h describes it, can leave these bytes. */
bool table_is_sound(const void *table, size_t size);
