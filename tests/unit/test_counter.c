#include <string.h>

#include <sys/syscall.h>
#include <unistd.h>

#include "capture/intake/counter.h"

#define KEYS 5000

typedef struct {
    uint64_t number, padding;
} Key;

static unsigned rank_key(const void *key)
{
    return ((const Key *)key)->number * 1365 % COUNTER_RANKS;
}

static void add_to_model(const void *key, Tally tally, void *model)
{
    tally_add((Tally *)model + ((const Key *)key)->number, tally);
}

static void assert_equals_model(Counter *counter, const Tally *model)
{
    g_autofree Tally *seen = g_new0(Tally, KEYS);
    g_assert_true(counter_visit(counter, add_to_model, seen, NULL));
    g_assert_cmpmem(seen, KEYS * sizeof(Tally), model, KEYS * sizeof(Tally));
}

/* Returns how many additions the counter refused. */
static unsigned add_randomly(Counter *counter, GRand *random, Tally *model, unsigned count)
{
    unsigned refused = 0;
    while (count--) {
        Key key = {g_rand_int_range(random, 0, g_rand_int_range(random, 1, KEYS)), 0};
        Tally tally = {g_rand_int_range(random, 1, 9), g_rand_int(random), g_rand_int(random)};
        if (counter_add(counter, &key, tally, NULL))
            add_to_model(&key, tally, model);
        else
            refused++;
    }
    return refused;
}

static void test_is_exact_at_every_size(void)
{
    for (unsigned seed = 0; seed < 12; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t bytes = (size_t)256 << seed;
        g_autoptr(Counter) counter =
            counter_new(&(CounterOptions){sizeof(Key), bytes, SIZE_MAX, g_get_tmp_dir(), rank_key});
        for (int round = 0; round < 3; round++) {
            g_autofree Tally *model = g_new0(Tally, KEYS);
            g_assert_cmpuint(add_randomly(counter, random, model, 20000), ==, 0);
            assert_equals_model(counter, model);
            g_assert_cmpuint(add_randomly(counter, random, model, 500), ==, 0);
            assert_equals_model(counter, model);
            g_assert_cmpuint(counter_use(counter).used_bytes, <=, MAX(bytes, 512));
            if (bytes < KEYS * sizeof(Key))
                g_assert_cmpuint(counter_use(counter).spilled_bytes, >, 0);
            counter_clear(counter);
            g_assert_cmpuint(counter_use(counter).spilled_entries, ==, 0);
        }
    }
}

static void test_refuses_without_losing(const void *spill_dir)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Counter) counter =
        counter_new(&(CounterOptions){sizeof(Key), 4096, 20000, spill_dir, rank_key});
    g_autofree Tally *model = g_new0(Tally, KEYS);
    g_assert_cmpuint(add_randomly(counter, random, model, 20000), >, 0);
    assert_equals_model(counter, model);
    g_assert_cmpuint(counter_use(counter).spilled_bytes, <=, 20000);
}

static void test_keeps_a_hot_key_in_memory(void)
{
    g_autoptr(Counter) counter =
        counter_new(&(CounterOptions){sizeof(Key), 1, 0, "/nonexistent", rank_key});
    g_assert_true(counter_add(counter, &(Key){0, 0}, (Tally){100, 0, 0}, NULL));
    for (Key key = {1, 0}; counter_add(counter, &key, (Tally){1, 0, 0}, NULL);)
        key.number++;
    g_assert_true(counter_add(counter, &(Key){0, 0}, (Tally){1, 0, 0}, NULL));
}

static GMutex disk;
static GCond disk_changed;
static bool disk_is_stuck;
static unsigned writes_begun;

/* Stands in for libc's, in this program. */
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    g_mutex_lock(&disk);
    writes_begun++;
    g_cond_broadcast(&disk_changed);
    while (disk_is_stuck)
        g_cond_wait(&disk_changed, &disk);
    g_mutex_unlock(&disk);
    return syscall(SYS_pwrite64, fd, data, size, offset);
}

static void stick_disk(bool is_stuck)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&disk);
    disk_is_stuck = is_stuck;
    writes_begun = 0;
    g_cond_broadcast(&disk_changed);
}

static void await_write(void)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&disk);
    while (!writes_begun)
        g_cond_wait(&disk_changed, &disk);
}

static void test_never_waits_for_the_disk(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(Counter) counter =
        counter_new(&(CounterOptions){sizeof(Key), 4096, 1 << 30, g_get_tmp_dir(), rank_key});
    g_autofree Tally *model = g_new0(Tally, KEYS);
    alarm(60);
    stick_disk(true);
    g_assert_cmpuint(add_randomly(counter, random, model, 20000), ==, 0);
    await_write();
    assert_equals_model(counter, model);
    counter_clear(counter);
    stick_disk(false);
    alarm(0);
}

static void assert_rank_rises(const void *key, Tally tally G_GNUC_UNUSED, void *last)
{
    g_assert_cmpuint(rank_key(key), >=, *(unsigned *)last);
    *(unsigned *)last = rank_key(key);
}

static void test_visits_by_rank(void)
{
    g_autoptr(Counter) counter =
        counter_new(&(CounterOptions){sizeof(Key), 1 << 24, 0, "/nonexistent", rank_key});
    for (uint64_t number = 0; number < 2 * (uint64_t)COUNTER_RANKS; number++)
        g_assert_true(counter_add(counter, &(Key){number, 0}, (Tally){1, 1, 1}, NULL));
    unsigned last = 0;
    g_assert_true(counter_visit(counter, assert_rank_rises, &last, NULL));
    g_assert_cmpuint(last, ==, COUNTER_RANKS - 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/counter/exact", test_is_exact_at_every_size);
    g_test_add_data_func("/counter/spill-limit", g_get_tmp_dir(), test_refuses_without_losing);
    g_test_add_data_func("/counter/no-folder", "/nonexistent", test_refuses_without_losing);
    g_test_add_func("/counter/stuck-disk", test_never_waits_for_the_disk);
    g_test_add_func("/counter/hot-key", test_keeps_a_hot_key_in_memory);
    g_test_add_func("/counter/by-rank", test_visits_by_rank);
    return g_test_run();
}
