/* clock_loop SECONDS: reads the clock, which the vDSO does without a system call. */
#include <stdlib.h>

#include "spin.h"

NAMED static void read_clock(void)
{
    struct timespec now;
    for (int i = 0; i < 100000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    while (argc > 1 && cpu_seconds() < strtod(argv[1], NULL))
        read_clock();
    return 0;
}
