/* Runs a test with Debian's Go compiler and the newest of `make newer-go`, or with ALL_RUNTIMES
 * set, with the one between them too. */
#pragma once

#include "tests/unit/unwind_rig.h"

/* The test's argument is the compiler. */
static inline void go_add_test(const char *path, GTestDataFunc test)
{
    static const char *const COMPILERS[][2] = {{"debian", "/usr/bin/go"},
                                               {"1.27", "build/go/1.27/bin/go"},
                                               {"1.26", "build/go/1.26/bin/go"}};
    for (size_t i = 0; i < G_N_ELEMENTS(COMPILERS) - !g_getenv("ALL_RUNTIMES"); i++) {
        g_autofree char *name = g_strconcat(path, "/", COMPILERS[i][0], NULL);
        g_test_add_data_func(name, COMPILERS[i][1], test);
    }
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
