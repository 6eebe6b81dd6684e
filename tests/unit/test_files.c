/* A file's way from its first report to being closed or forgotten. */
#include "tests/unit/capture_rig.h"

enum {
    A = FILE_FIRST,
    B,
    C
};

static void add_open(uint32_t id, const char *path, uint32_t epoch)
{
    rig_report(id, path, epoch);
    rig_open(id, 0);
}

static bool is_open(uint32_t id)
{
    g_autoptr(FileLoan) loan = files_lend(tables.files, id);
    return loan->file.fd >= 0;
}

static bool has_problem(uint32_t id, const char *start)
{
    g_autoptr(FileLoan) loan = files_lend(tables.files, id);
    return loan->problem && g_str_has_prefix(loan->problem, start);
}

static void test_a_table_is_wanted_once_its_file_is_open(void)
{
    rig_start((Limits){0});
    g_assert_cmpuint(files_table(tables.files, A), ==, TABLE_UNUSABLE);
    rig_report(A, "/a", 1);
    rig_report(A, "/a", 1);
    g_assert_cmpuint(opener.requests, ==, 1);
    g_assert_cmpuint(files_table(tables.files, A), ==, TABLE_NOT_LOADED);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, FILE_NONE);

    rig_open(A, 0);
    g_assert_cmpuint(sampler.files[A].report_after_ns, ==, REPORT_NEVER);
    g_assert_cmpuint(files_table(tables.files, A), ==, TABLE_NOT_LOADED);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, A);
    g_assert_true(files_have_tables_coming(tables.files));

    files_set_table(tables.files, A, 77);
    g_assert_cmpuint(sampler.files[A].table, ==, 77);
    g_assert_cmpint(eventfd_read(files_change_fd(tables.files), &(eventfd_t){0}), ==, 0);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, FILE_NONE);
    g_assert_false(files_have_tables_coming(tables.files));
    rig_stop();
}

static void test_a_file_that_will_not_open_is_given_up_until_it_does(void)
{
    rig_start((Limits){0});
    for (int failures = 1; failures <= 3; failures++) {
        rig_report(A, "/a", 1);
        rig_open(A, EACCES);
        g_assert_cmpuint(sampler.files[A].table, ==,
                         failures < 3 ? TABLE_NOT_LOADED : TABLE_UNUSABLE);
        g_assert_cmpuint(sampler.files[A].report_after_ns, !=, REPORT_NEVER);
    }
    g_assert_true(has_problem(A, "permission denied"));
    files_finish_epoch(tables.files, 1);
    g_assert_cmpuint(sampler.files[A].table, ==, TABLE_UNUSABLE);

    add_open(A, "/a", 2);
    g_assert_cmpuint(sampler.files[A].table, ==, TABLE_NOT_LOADED);
    g_assert_false(has_problem(A, ""));
    rig_stop();
}

static void test_a_sample_between_the_steps_of_closing_keeps_its_file(void)
{
    rig_start((Limits){0});
    add_open(A, "/a", 1);
    add_open(B, "/b", 1);
    g_assert_false(files_begin_closing(tables.files));

    files_finish_epoch(tables.files, 1);
    g_assert_true(files_begin_closing(tables.files));
    g_assert_cmpuint(sampler.files[A].report_after_ns, !=, REPORT_NEVER);
    files_use(tables.files, (uint64_t[]){rig_frame(B, 0)}, 1, 2);
    files_finish_closing(tables.files);
    g_assert_false(is_open(A));
    g_assert_true(is_open(B));

    add_open(A, "/a", 2);
    g_assert_true(is_open(A));
    rig_stop();
}

static void *open_in_a_moment(void *unused)
{
    g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    rig_open(A, 0);
    return unused;
}

static void test_naming_waits_for_a_file_that_is_being_opened(void)
{
    rig_start((Limits){0});
    rig_report(A, "/a", 1);
    GThread *thread = g_thread_new("opener", open_in_a_moment, NULL);
    g_assert_true(is_open(A));
    g_thread_join(thread);
    rig_stop();
}

static void test_only_files_that_no_epoch_needs_make_room(void)
{
    rig_start((Limits){.open_files = 3});
    add_open(A, "/a", 1);
    add_open(B, "/b", 2);
    g_assert_true(files_are_crowded(tables.files));
    rig_report(C, "/c", 2);
    g_assert_true(has_problem(C, "too many files at once"));

    files_finish_epoch(tables.files, 1);
    add_open(C, "/c", 2);
    g_assert_true(!is_open(A) && is_open(B) && is_open(C));
    g_assert_cmpuint(files_use_now(tables.files).open, ==, 3);
    rig_stop();
}

static void test_each_problem_lasts_as_long_as_it_should(void)
{
    rig_start((Limits){0});
    const Problem problems[] = {[A] = PROBLEM_PASSING, [B] = PROBLEM_SLOW, [C] = PROBLEM_BAD_FILE};
    for (uint32_t id = A; id <= C; id++) {
        add_open(id, "/file", 1);
        g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "/file: why");
        files_set_problem(tables.files, id, problems[id], "why");
        files_set_problem(tables.files, id, problems[id], "why");
        g_assert_cmpuint(sampler.files[id].table, ==, TABLE_UNUSABLE);
    }
    g_test_assert_expected_messages();
    files_finish_epoch(tables.files, 1);
    for (uint32_t id = A; id <= C; id++) {
        g_assert_cmpuint(sampler.files[id].table, ==, id == A ? TABLE_NOT_LOADED : TABLE_UNUSABLE);
        g_assert_true(is_open(id) == (id == A));
    }
    rig_stop();
}

static void test_memory_that_backs_generated_code_is_not_opened(void)
{
    rig_start((Limits){0});
    rig_report(A, "/dev/zero", 1);
    rig_report(B, "/memfd:doublemapper", 1);
    g_assert_cmpuint(opener.requests, ==, 0);
    g_assert_true(sampler.files[A].table == TABLE_JIT && sampler.files[B].table == TABLE_JIT);
    rig_stop();
}

static void test_a_likely_runtime_is_read_first(void)
{
    rig_start((Limits){0});
    add_open(A, "/usr/lib/libc.so.6", 1);
    add_open(B, "/usr/bin/python3", 1);
    files_table(tables.files, A);
    files_table(tables.files, B);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, B);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, A);
    rig_stop();
}

static void test_an_unused_runtime_gives_way_to_a_new_one(void)
{
    rig_start((Limits){0});
    const struct runtime_facts facts = {RUNTIME_PYTHON, .loop = {{0x40, 0x80}}};
    add_open(A, "/a", 1);
    files_set_runtime(tables.files, A, &facts);
    g_assert_true(sampler.files[A].runtime == RUNTIME_PYTHON && sampler.files[A].loop == 0x40);

    add_open(B, "/b", 1);
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "/b came while * native frames only.");
    files_set_runtime(tables.files, B, &facts);
    g_test_assert_expected_messages();
    g_assert_cmpuint(sampler.files[B].runtime, ==, RUNTIME_NONE);

    files_finish_epoch(tables.files, 1);
    add_open(C, "/c", 2);
    files_set_runtime(tables.files, C, &facts);
    g_assert_true(sampler.files[A].id == FILE_NONE && sampler.files[C].runtime == RUNTIME_PYTHON);
    rig_stop();
    g_assert_cmpuint(sampler.layouts, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/files/wanted", test_a_table_is_wanted_once_its_file_is_open);
    g_test_add_func("/files/given-up", test_a_file_that_will_not_open_is_given_up_until_it_does);
    g_test_add_func("/files/closing", test_a_sample_between_the_steps_of_closing_keeps_its_file);
    g_test_add_func("/files/opening", test_naming_waits_for_a_file_that_is_being_opened);
    g_test_add_func("/files/room", test_only_files_that_no_epoch_needs_make_room);
    g_test_add_func("/files/problems", test_each_problem_lasts_as_long_as_it_should);
    g_test_add_func("/files/generated", test_memory_that_backs_generated_code_is_not_opened);
    g_test_add_func("/files/runtime-first", test_a_likely_runtime_is_read_first);
    g_test_add_func("/files/runtime-room", test_an_unused_runtime_gives_way_to_a_new_one);
    return g_test_run();
}
