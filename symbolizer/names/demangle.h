/* Turns a linker's name into a programmer's. */
#pragma once

#include <stdbool.h>

/* The demangler needs stack in proportion to the name. */
#define DEMANGLE_MAX_NAME 16384

/* C++, both Rust manglings and Go's generics; any other name stays as it is. Unless `full`, the
 * result has no parameters, template arguments, hashes or compiler suffixes such as ".isra.0", and
 * Go's type arguments are "[...]", as in its tracebacks. */
char *demangle(const char *name, bool full);

/* Whether the name is Go's, and has type arguments. */
bool demangle_is_go_generic(const char *name);
