/* retitle SECONDS TITLE: overwrites its arguments with the title and renames itself, as servers do.
 * An empty title leaves the arguments alone.
 * Then it prints a line, waits for its input to end, and spins in a thread of a forked worker. With
 * a third argument, it first runs itself again through /proc/self/exe. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

NAMED static void *work(void *seconds)
{
    prctl(PR_SET_NAME, "thread");
    SPIN(*(double *)seconds);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc > 3)
        execl("/proc/self/exe", "again", argv[1], argv[2], NULL);
    if (argc != 3)
        return 2;
    double seconds = strtod(argv[1], NULL);
    char title[256];
    snprintf(title, sizeof(title), "%s", argv[2]);
    size_t room = argv[2] + strlen(argv[2]) - argv[0];
    if (*title) {
        memset(argv[0], 0, room);
        snprintf(argv[0], room, "%s", title);
    }
    prctl(PR_SET_NAME, "renamed");
    puts("ready");
    fflush(stdout);
    getchar();

    pthread_t thread;
    if (fork() == 0)
        return pthread_create(&thread, NULL, work, &seconds) || pthread_join(thread, NULL);
    return wait(NULL) < 0;
}
