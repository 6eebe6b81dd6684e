/* The sanitizer survives neither the symbolizer's seccomp filter nor its RLIMIT_DATA. That child
 * has one thread, so it runs the ordinary build, which is one folder up. */
#include <spawn.h>

#include "tests/races/wrap.h"

WRAP(int, posix_spawn, pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
     const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *ordinary = g_build_filename(folder, "../smolder", NULL);
    return REAL(posix_spawn)(pid, g_str_equal(path, "/proc/self/exe") ? ordinary : path, actions,
                             attributes, arguments, environment);
}
