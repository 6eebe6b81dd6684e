/* random_tree LEVELS SECONDS: each level calls one of two functions, for 2^LEVELS stacks. */
#include <stdint.h>
#include <stdlib.h>

#include "spin.h"

static void right(int levels, uint64_t choices);

NAMED static void left(int levels, uint64_t choices)
{
    if (levels)
        (choices & 1 ? left : right)(levels - 1, choices >> 1);
    else
        BURN(30000);
}

NAMED static void right(int levels, uint64_t choices)
{
    if (levels)
        (choices & 1 ? left : right)(levels - 1, choices >> 1);
    else
        BURN(30000);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    uint64_t state = (uintptr_t)&state;
    for (double end = cpu_seconds() + strtod(argv[2], NULL); cpu_seconds() < end;) {
        for (int i = 0; i < 100; i++) {
            state = state * 6364136223846793005ULL + 1442695040888963407ULL;
            left((int)strtol(argv[1], NULL, 10), state >> 24);
        }
    }
    return 0;
}
