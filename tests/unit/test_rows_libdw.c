/* The rows of the host's own libraries, and of its compiler, agree with libdw's. */
#include "tests/unit/rows_libdw.h"

/* `question` asks gcc where one of its files is. */
static char *find_file(const char *question)
{
    g_autofree char *command = g_strconcat("gcc ", question, NULL);
    char *path = NULL;
    g_assert_true(g_spawn_command_line_sync(command, &path, NULL, NULL, NULL));
    return g_strchomp(path);
}

static void test_file(const void *question)
{
    g_autofree char *path = find_file(question);
    Agreement agreement = compare_with_libdw(path);
    g_assert_cmpuint(agreement.checked, >, 20000);
    /* longjmp and setcontext, which are on their way to another frame. */
    g_assert_cmpuint(agreement.unsupported, <=, strstr(path, "libc.so") ? 16 : 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/rows/libdw/libc", "-print-file-name=libc.so.6", test_file);
    g_test_add_data_func("/rows/libdw/libstdc++", "-print-file-name=libstdc++.so.6", test_file);
    g_test_add_data_func("/rows/libdw/cc1", "-print-prog-name=cc1", test_file);
    return g_test_run();
}
