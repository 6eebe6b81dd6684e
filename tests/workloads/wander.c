/* wander SECONDS: spins at the end of random paths through two functions, so few stacks repeat. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#define DEPTH 24

static void right(int depth);

NAMED static void left(int depth)
{
    if (!depth)
        BURN(200000);
    else
        (random() % 2 ? left : right)(depth - 1);
}

NAMED static void right(int depth)
{
    (random() % 2 ? left : right)(depth > 0 ? depth - 1 : 0);
}

int main(int argc, char **argv)
{
    srandom(getpid());
    for (double end = argc > 1 ? strtod(argv[1], NULL) : 1; cpu_seconds() < end;)
        left(DEPTH);
    return 0;
}
