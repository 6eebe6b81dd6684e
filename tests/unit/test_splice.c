#include "capture/naming/splice.h"

/* A letter for each frame, leaf first: n native, i in the interpreter, L its loop, l its inner
 * loop, g generated; a-e a script's, and A-E the outermost of a group. */
static FrameRole role_of(char letter)
{
    return letter == 'n'             ? ROLE_NATIVE
           : letter == 'i'           ? ROLE_INTERPRETER
           : letter == 'g'           ? ROLE_GENERATED
           : letter == 'l'           ? ROLE_INNER_LOOP
           : letter == 'L'           ? ROLE_EVAL_LOOP
           : g_ascii_isupper(letter) ? ROLE_SCRIPT_ENTRY
                                     : ROLE_SCRIPT;
}

/* What is not complete ends in "!". */
static void check_with(ChainHabits habits, const char *stack, const char *expected)
{
    FrameRole roles[32] = {0};
    uint32_t order[32], depth = strcspn(stack, "!");
    bool is_complete = !stack[depth];
    for (uint32_t i = 0; i < depth; i++)
        roles[i] = role_of(stack[i]);

    char shown[32] = "";
    uint32_t count = splice_frames(roles, depth, habits, &is_complete, order);
    for (uint32_t i = 0; i < count; i++)
        shown[i] = stack[order[i]];
    shown[count] = is_complete ? '\0' : '!';
    g_assert_cmpstr(shown, ==, expected);
}

static void check(const char *stack, const char *expected)
{
    check_with(CHAIN_SHARES_STACK, stack, expected);
}

static void test_groups_replace_loops(void)
{
    check("niLiniLinaBcD", "niaBncDin");
}

static void test_frames_may_come_before_the_rest_of_a_held_walk(void)
{
    check("naBcDiLiniLin", "niaBncDin");
}

static void test_no_python_frames(void)
{
    check("", "");
    check("iLiLin", "iLiLin");
}

static void test_loop_that_has_no_frame_yet(void)
{
    check("LiLnLiLnABC", "LiAnBCn");
}

static void test_greenlet(void)
{
    check("iLiLinLinAB", "iABinLin");
}

static void test_short_native_walk(void)
{
    check("naBC!", "naBC!");
    check("nLinaBC!", "naBnC!");
}

static void test_broken_python_chain(void)
{
    check("LiLiLina", "aiLiLin");
}

static void test_generated_code_beside_a_loop(void)
{
    check("igLiniLgiLnABC", "iAnBCn");
    check("gniLnA", "gniAn");
    check_with(CHAIN_LINKS_EARLY, "iglLilLnAB", "iABn");
}

static void test_walk_that_has_skipped_a_loop(void)
{
    check("igniniaB", "igaB!");
    check("nLigiLnABC", "nAgBC!");
    check("igiLnAB!", "igAB!");
    check_with(CHAIN_LINKS_EARLY, "igiLnAB", "igAB!");
}

static void test_loop_that_is_not_recognised(void)
{
    check("nniiinaB", "nniaB!");
    check("niniLnAB", "niAB!");
    check_with(CHAIN_LINKS_EARLY, "niiLnABC", "niABC!");
}

static void test_group_that_has_no_loop_yet(void)
{
    check_with(CHAIN_LINKS_EARLY, "iniLnAbC", "inibCn");
    check_with(CHAIN_LINKS_EARLY, "inA", "in");
    check_with(CHAIN_LINKS_EARLY, "inab", "in");
    check_with(CHAIN_LINKS_EARLY, "iniLnaBC", "iaBC!");
    check_with(CHAIN_LINKS_EARLY | CHAIN_LINKS_MANY, "iniLnaBC", "iniCn");
}

static void test_idle_loop_below_an_extension(void)
{
    check_with(CHAIN_LINKS_EARLY, "LiniLnA", "LiniAn");
}

static void test_frames_outside_the_last_entry(void)
{
    check_with(CHAIN_LINKS_EARLY, "LiLinABc", "ABcin");
}

static void test_loop_that_goes_on_in_another(void)
{
    const ChainHabits perl = CHAIN_LINKS_EARLY | CHAIN_LOOP_RESTARTS;
    check_with(perl, "LniLiLiiiLnABC", "AnBCn");
    check_with(perl, "LniLiiLiiiLnABC", "AnBCn");
    check_with(perl, "LniLiiLnABC", "AnBCn");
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
    g_test_add_func("/splice/generated", test_generated_code_beside_a_loop);
    g_test_add_func("/splice/skipped-loop", test_walk_that_has_skipped_a_loop);
    g_test_add_func("/splice/unknown-loop", test_loop_that_is_not_recognised);
    g_test_add_func("/splice/early-group", test_group_that_has_no_loop_yet);
    g_test_add_func("/splice/idle-below-extension", test_idle_loop_below_an_extension);
    g_test_add_func("/splice/open-group", test_frames_outside_the_last_entry);
    g_test_add_func("/splice/restarted-loop", test_loop_that_goes_on_in_another);
    return g_test_run();
}
