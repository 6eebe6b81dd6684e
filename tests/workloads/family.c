/* A master whose workers exist before anyone profiles it. It prints a line once they all do.
 *
 *     family sleep COUNT   that many workers, which wait for ever
 *     family line DEPTH    a line of descendants, each forked by a thread; the last one spins
 *     family breed COUNT   a worker that forks that many sleepers, one each millisecond
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned long turns;

__attribute__((noinline)) static void await_work(void)
{
    for (;;)
        pause();
}

__attribute__((noinline)) static void serve(void)
{
    for (;;)
        turns++;
}

static void tell(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void fork_sleepers(long count, useconds_t gap)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0)
            await_work();
        if (gap)
            usleep(gap);
    }
}

static void *descend(void *depth)
{
    pthread_t thread;
    if (fork() != 0)
        await_work();
    if (--*(long *)depth == 0) {
        tell("ready");
        serve();
    }
    pthread_create(&thread, NULL, descend, depth);
    await_work();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "line") == 0) {
        descend(&count);
    } else if (strcmp(argv[1], "sleep") == 0) {
        fork_sleepers(count, 0);
        tell("ready");
    } else if (fork() == 0) {
        tell("ready");
        fork_sleepers(count, 1000);
    }
    await_work();
}
