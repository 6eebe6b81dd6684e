#include "capture/naming/splice.h"

/* A letter for each frame, leaf first: n native, i in the interpreter, L its loop; a-e Python, and
 * A-E the outermost of a group. */
static FrameRole role_of(char letter)
{
    return letter == 'n'             ? ROLE_NATIVE
           : letter == 'i'           ? ROLE_INTERPRETER
           : letter == 'L'           ? ROLE_EVAL_LOOP
           : g_ascii_isupper(letter) ? ROLE_SCRIPT_ENTRY
                                     : ROLE_SCRIPT;
}

static void check(const char *stack, bool is_complete, const char *expected)
{
    FrameRole roles[32] = {0};
    uint32_t order[32], depth = strlen(stack);
    for (uint32_t i = 0; i < depth; i++)
        roles[i] = role_of(stack[i]);

    char shown[32] = "";
    uint32_t count = splice_frames(roles, depth, is_complete, order);
    for (uint32_t i = 0; i < count; i++)
        shown[i] = stack[order[i]];
    g_assert_cmpstr(shown, ==, expected);
}

static void test_groups_replace_loops(void)
{
    check("niLiniLinaBcD", true, "niaBncDin");
}

static void test_frames_may_come_before_the_rest_of_a_held_walk(void)
{
    check("naBcDiLiniLin", true, "niaBncDin");
}

static void test_no_python_frames(void)
{
    check("", true, "");
    check("iLiLin", true, "iLiLin");
}

static void test_loop_that_has_no_frame_yet(void)
{
    check("LiLnLiLnABC", true, "LiAnBCn");
}

static void test_greenlet(void)
{
    check("iLiLinLinAB", true, "iABinLin");
}

static void test_short_native_walk(void)
{
    check("naBC", false, "naBC");
    check("nLinaBC", false, "naBnC");
}

static void test_broken_python_chain(void)
{
    check("LiLiLina", true, "aiLiLin");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/splice/groups", test_groups_replace_loops);
    g_test_add_func("/splice/held", test_frames_may_come_before_the_rest_of_a_held_walk);
    g_test_add_func("/splice/native", test_no_python_frames);
    g_test_add_func("/splice/idle-loop", test_loop_that_has_no_frame_yet);
    g_test_add_func("/splice/greenlet", test_greenlet);
    g_test_add_func("/splice/short-native-walk", test_short_native_walk);
    g_test_add_func("/splice/broken-chain", test_broken_python_chain);
    return g_test_run();
}
