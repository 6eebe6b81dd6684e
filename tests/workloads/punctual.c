/* punctual EVERY_MS WORK_MS: works for WORK_MS whenever the clock shows a multiple of EVERY_MS. */
#include <stdlib.h>

#include "spin.h"

#define NS_PER_S 1000000000L

NAMED static void job(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        BURN(10000);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long every_ns = (long)(strtod(argv[1], NULL) * 1e6);
    for (;;) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        long next_ns = ((now.tv_sec * NS_PER_S + now.tv_nsec) / every_ns + 1) * every_ns;
        struct timespec next = {next_ns / NS_PER_S, next_ns % NS_PER_S};
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &next, NULL);
        job(strtod(argv[2], NULL) / 1e3);
    }
}
