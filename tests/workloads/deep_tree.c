/* deep_tree LEVELS: for ever, goes down that many calls, each to one of two functions at random. */
#include <stdlib.h>

#include "spin.h"

static void right(long levels);

NAMED static void left(long levels)
{
    if (levels)
        (random() & 1 ? left : right)(levels - 1);
    else
        BURN(100000);
}

NAMED static void right(long levels)
{
    if (levels)
        (random() & 1 ? left : right)(levels - 1);
    else
        BURN(100000);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    for (;;)
        left(strtol(argv[1], NULL, 10));
}
