/* The store of debug copies, on a clock that the tests move. */
#include <fcntl.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolizer/debug_copies.h"
#include "symbolizer/request.h"
#include "tests/unit/moved_clock.h"

#define MB ((off_t)1 << 20)

static char *folder;
static _Atomic int refusals;

static char *path_of(int lineage)
{
    return g_strdup_printf("%s/%016x.debug", folder, lineage);
}

static bool exists(int lineage)
{
    g_autofree char *path = path_of(lineage);
    return access(path, F_OK) == 0;
}

static time_t modified(int lineage)
{
    g_autofree char *path = path_of(lineage);
    struct stat status;
    g_assert_no_errno(stat(path, &status));
    return status.st_mtime;
}

static void put_sparse(const char *path, off_t bytes)
{
    g_assert_true(g_file_set_contents_full(path, "\177ELF", -1, 0, 0600, NULL));
    g_assert_no_errno(truncate(path, bytes));
}

static void leave_copy(int lineage, off_t bytes, time_t days_old)
{
    g_autofree char *path = path_of(lineage);
    put_sparse(path, bytes);
    time_t used = time(NULL) - days_old * 24 * 3600;
    g_assert_no_errno(utimensat(AT_FDCWD, path, (struct timespec[]){{used, 0}, {used, 0}}, 0));
}

static void wait_for_errands(void)
{
    for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;)
        g_usleep(1000);
}

static bool copy(DebugCopies *copies, int lineage, off_t bytes)
{
    g_autofree char *source = g_build_filename(folder, "source", NULL);
    put_sparse(source, bytes);
    debug_copies_make(copies, lineage, COPY_DEBUG, AT_FDCWD, source);
    wait_for_errands();
    g_unlink(source);
    return exists(lineage);
}

static void use(DebugCopies *copies, int lineage)
{
    debug_copies_note_use(copies, lineage);
    wait_for_errands();
}

static void count_refusal(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                          G_GNUC_UNUSED const char *text, G_GNUC_UNUSED void *data)
{
    refusals++;
}

static void clean_up(DebugCopies *copies)
{
    debug_copies_free(copies);
    for (int lineage = 1; lineage < 10; lineage++) {
        g_autofree char *path = path_of(lineage);
        g_unlink(path);
    }
}

static void test_room(void)
{
    leave_copy(1, 128 * MB - 3000, 0);
    leave_copy(2, 1000, 2);
    leave_copy(3, 1000, 1);
    DebugCopies *copies = debug_copies_new(folder);
    g_assert_false(copy(copies, 4, 2000));
    g_assert_true(exists(1) && exists(2) && exists(3));

    clock_lead += 2 * G_TIME_SPAN_HOUR;
    use(copies, 1);
    g_assert_false(copy(copies, 4, 3001));
    g_assert_true(exists(2) && exists(3));
    g_assert_cmpint(refusals, ==, 1);
    g_assert_true(copy(copies, 4, 2000));
    g_assert_true(exists(1) && !exists(2) && exists(3));

    clock_lead += 2 * G_TIME_SPAN_HOUR;
    g_assert_false(copy(copies, 5, 32 * MB + 1));
    g_assert_true(exists(1));
    g_assert_cmpint(refusals, ==, 2);
    clean_up(copies);
}

static void test_age(void)
{
    leave_copy(1, 1000, 8);
    leave_copy(2, 1000, 6);
    leave_copy(3, 1000, 6);
    DebugCopies *copies = debug_copies_new(folder);
    g_assert_true(!exists(1) && exists(2) && exists(3));

    clock_lead += 2 * G_TIME_SPAN_DAY;
    use(copies, 3);
    g_assert_true(!exists(2) && exists(3));
    g_assert_cmpint(modified(3), >, time(NULL) - 3600);
    clean_up(copies);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_log_set_handler(G_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, count_refusal, NULL);
    folder = g_dir_make_tmp(NULL, NULL);
    g_test_add_func("/debug-copies/room", test_room);
    g_test_add_func("/debug-copies/age", test_age);
    int status = g_test_run();
    g_rmdir(folder);
    return status;
}
