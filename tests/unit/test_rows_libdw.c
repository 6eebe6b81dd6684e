/* The rows of the host's own libraries, and of its compiler, agree with libdw's. */
#include "tests/unit/rows_libdw.h"

static void test_file(const void *locate)
{
    g_autofree char *path = rig_shell(locate);
    Agreement agreement = compare_with_libdw(path);
    g_assert_cmpuint(agreement.checked, >, 20000);
    /* longjmp and setcontext, which are on their way to another frame. */
    g_assert_cmpuint(agreement.unsupported, <=, strstr(path, "libc.so") ? 16 : 0);
    /* libc's entry point, since it can be run, and the bottom of a makecontext stack. */
    g_assert_cmpuint(agreement.more_roots, <=, strstr(path, "libc.so") ? 8 : 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/rows/libdw/libc", "gcc -print-file-name=libc.so.6", test_file);
    g_test_add_data_func("/rows/libdw/libstdc++", "gcc -print-file-name=libstdc++.so.6", test_file);
    g_test_add_data_func("/rows/libdw/cc1", "gcc -print-prog-name=cc1", test_file);
    return g_test_run();
}
