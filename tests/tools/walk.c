/* walk TID: prints the addresses of a thread's stack, then how the walk ended. */
#include "tests/tools/traced.h"

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 2);
    Process process = process_new((pid_t)strtol(argv[1], NULL, 10));
    struct unwind_cursor cursor;
    g_assert_true(stop_thread(process.pid) && read_cursor(&process, &cursor));
    Stack stack;
    walk(&process, cursor, &stack);
    for (size_t i = 0; i < stack.depth; i++)
        printf("%#lx\n", stack.frames[i]);
    puts(stack.complete ? "complete" : "incomplete");
    return 0;
}
