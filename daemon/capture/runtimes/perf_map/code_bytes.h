/* Tells whether a piece of machine code is still the one that was logged. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* They may differ in pointers, which a garbage collector rewrites as it moves objects. */
bool code_bytes_match(const char *logged, const char *live, size_t size);
