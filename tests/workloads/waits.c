/* waits MODE [AMOUNT]: ways to be off the CPU. Prints the nanoseconds that each function waited.
 *
 *   lock           sleeps 300 ms in `nap`, then waits 700 ms for a lock in `queue`
 *   long SECONDS   one sleep, in `nap`, which SIGUSR1 cuts short
 *   often COUNT    so many short sleeps in `doze`, then one of 300 ms in `nap`
 *   steady COUNT   so many sleeps of 1 ms, in `rest`
 *   shifts COUNT   so many threads sleep four times for 25 ms in `nap`, ten at a time
 *   herd COUNT     so many threads sleep for good in `nap`, under a deep stack
 *   pipe COUNT     plays ping-pong with a thread, and prints the time that took */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#define SHIFT_THREADS 10
#define HERD_DEPTH 40
#define HERD_STACK_BYTES (256UL * 1024)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t gathered;
static int there[2], back[2];

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void report(void (*function)(double), const char *name, double amount)
{
    double before = wall_seconds() - cpu_seconds();
    function(amount);
    printf("%s %.0f\n", name, (wall_seconds() - cpu_seconds() - before) * 1e9);
}

NAMED static void nap(double seconds)
{
    usleep(seconds * 1e6);
}

NAMED static void doze(double count)
{
    for (long i = 0; i < (long)count; i++)
        usleep(50);
}

NAMED static void rest(double count)
{
    for (long i = 0; i < (long)count; i++)
        usleep(1000);
}

NAMED static void queue(double unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
}

static void *contend(void *unused)
{
    report(nap, "nap", 0.3);
    report(queue, "queue", 0);
    return unused;
}

static void *echo(void *unused)
{
    for (char ball; read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1;)
        continue;
    return unused;
}

static int play_ping_pong(long count)
{
    pthread_t thread;
    if (pipe(there) < 0 || pipe(back) < 0 || pthread_create(&thread, NULL, echo, NULL) != 0)
        return 1;
    double before = wall_seconds();
    for (char ball = 0; count-- && write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1;)
        continue;
    printf("pipe %.0f\n", (wall_seconds() - before) * 1e9);
    return 0;
}

NAMED static void descend(int depth)
{
    if (depth) {
        descend(depth - 1);
        return;
    }
    pthread_barrier_wait(&gathered);
    nap(3600);
}

static void *graze(void *unused)
{
    descend(HERD_DEPTH);
    return unused;
}

static int keep_herd(unsigned count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, HERD_STACK_BYTES);
    pthread_barrier_init(&gathered, NULL, count + 1);
    for (pthread_t thread; count--;)
        if (pthread_create(&thread, &small, graze, NULL) != 0)
            return 1;
    pthread_barrier_wait(&gathered);
    puts("gathered");
    fflush(stdout);
    return pause();
}

static void *work_shift(void *unused)
{
    for (int i = 0; i < 4; i++)
        nap(0.025);
    return unused;
}

static int run_shifts(int count)
{
    for (pthread_t threads[SHIFT_THREADS]; count > 0; count -= SHIFT_THREADS) {
        for (int i = 0; i < SHIFT_THREADS; i++, usleep(1000))
            if (pthread_create(&threads[i], NULL, work_shift, NULL) != 0)
                return 1;
        for (int i = 0; i < SHIFT_THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}

static void wake(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "lock";
    double amount = argc > 2 ? strtod(argv[2], NULL) : 0;
    if (strcmp(mode, "pipe") == 0)
        return play_ping_pong((long)amount);
    if (strcmp(mode, "shifts") == 0)
        return run_shifts((int)amount);
    if (strcmp(mode, "herd") == 0)
        return keep_herd((unsigned)amount);
    if (strcmp(mode, "long") == 0) {
        signal(SIGUSR1, wake);
        report(nap, "nap", amount);
    } else if (strcmp(mode, "steady") == 0) {
        report(rest, "rest", amount);
    } else if (strcmp(mode, "often") == 0) {
        report(doze, "doze", amount);
        report(nap, "nap", 0.3);
    } else {
        pthread_t thread;
        pthread_mutex_lock(&lock);
        pthread_create(&thread, NULL, contend, NULL);
        usleep(1000000);
        pthread_mutex_unlock(&lock);
        pthread_join(thread, NULL);
    }
    return 0;
}
