/* ThreadSanitizer sees neither GLib's futexes and atomics nor what GLib reads and writes. Each
 * wrapper calls the real function and tells the sanitizer what that promises, and no more. A
 * primitive that lacks one shows as a false report, so the remedy is a wrapper: a suppression would
 * hide our own races too. */
#pragma once

#include <glib.h>
#include <sanitizer/tsan_interface.h>
#include <stdbool.h>

/* Opens the definition of a wrapper, in which REAL(name) is the function that it stands for. */
#define WRAP(type, name, ...)                                                                      \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name

void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* For a call that touches only what GLib owns, and guards with locks of its own. */
#define UNWATCHED(statement)                                                                       \
    do {                                                                                           \
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                             \
        statement;                                                                                 \
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);                                               \
    } while (0)
