/* Turns a linker's name into a programmer's. */
#pragma once

#include <stdbool.h>

/* The demangler needs stack in proportion to the name. */
#define DEMANGLE_MAX_NAME 16384

/* C++ and both Rust manglings; any other name stays as it is. Unless `full`, the result has no
 * parameters, template arguments, hashes or compiler suffixes such as ".isra.0". */
char *demangle(const char *name, bool full);
