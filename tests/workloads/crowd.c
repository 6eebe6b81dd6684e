/* crowd threads|forks|same-pid COUNT SECONDS: so many workers, each spinning that long.
 *
 * Threads are named worker-N. Forks stay until standard input closes. With same-pid, which needs a
 * PID namespace of its own, they run one after another under one id, by turns in two functions. */
#include <linux/sched.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define MAX_THREADS 64

static double seconds;

NAMED static void work(void)
{
    SPIN(seconds);
}

NAMED static void other_work(void)
{
    SPIN(seconds);
}

static void *run_thread(void *name)
{
    pthread_setname_np(pthread_self(), name);
    work();
    return NULL;
}

static void run_threads(int count)
{
    pthread_t threads[MAX_THREADS];
    char names[MAX_THREADS][24];
    for (int i = 0; i < count; i++) {
        snprintf(names[i], sizeof(names[i]), "worker-%d", i);
        pthread_create(&threads[i], NULL, run_thread, names[i]);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_forks(int count)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            work();
            _exit(getchar() == EOF ? 0 : 1);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void run_under_one_pid(int count)
{
    for (int i = 0; i < count; i++) {
        pid_t pid = 5000;
        struct clone_args args = {
            .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
        if (syscall(SYS_clone3, &args, sizeof(args)) == 0) {
            (i % 2 ? other_work : work)();
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    int count = (int)strtol(argv[2], NULL, 10);
    seconds = strtod(argv[3], NULL);
    if (strcmp(argv[1], "threads") == 0)
        run_threads(count < MAX_THREADS ? count : MAX_THREADS);
    else if (strcmp(argv[1], "forks") == 0)
        run_forks(count);
    else
        run_under_one_pid(count);
    return 0;
}
