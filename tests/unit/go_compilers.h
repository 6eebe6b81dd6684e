/* Runs a test with each of two Go compilers: Debian's, and that of `make newer-go`. */
#pragma once

#include "tests/unit/unwind_rig.h"

/* The test's argument is the compiler. */
static inline void go_add_test(const char *path, GTestDataFunc test)
{
    g_autofree char *debian = g_strconcat(path, "/debian", NULL);
    g_autofree char *newer = g_strconcat(path, "/1.26", NULL);
    g_test_add_data_func(debian, "/usr/bin/go", test);
    g_test_add_data_func(newer, "build/go/1.26/bin/go", test);
}

/* Skips the test and returns false if the compiler is not installed. */
static inline bool go_build(const char *compiler, const char *settings, const char *program,
                            const char *source)
{
    if (access(compiler, X_OK) != 0) {
        g_test_skip_printf("%s is not installed", compiler);
        return false;
    }
    g_autofree char *command =
        g_strdup_printf("%s %s build -o %s %s", settings, compiler, program, source);
    g_free(rig_shell(command));
    return true;
}
