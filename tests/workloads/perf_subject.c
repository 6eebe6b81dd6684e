/* For perf to record: an inlined call in the main thread, and system calls in a thread whose name
 * looks like the fields that follow it. */
#include <fcntl.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define BUSY_NS 60000000

static volatile long turns;

static int is_busy(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return !used.tv_sec && used.tv_nsec < BUSY_NS;
}

static inline __attribute__((always_inline)) void step(void)
{
    for (int i = 0; i < 100000; i++)
        turns++;
}

__attribute__((noinline)) static void work(void)
{
    step();
}

static void *read_zeros(void *name)
{
    static char block[1 << 20];
    pthread_setname_np(pthread_self(), name);
    int fd = open("/dev/zero", O_RDONLY);
    while (is_busy() && read(fd, block, sizeof block) > 0)
        turns++;
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, read_zeros, "pool 1 [2] 3");
    pthread_join(thread, NULL);
    while (is_busy())
        work();
    return 0;
}
