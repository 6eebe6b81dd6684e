/* recursion DEPTH MILLIONS: goes round a loop so many million times, that deep below main. */
#include <stdlib.h>

#include "spin.h"

NAMED static void descend(long depth, long millions)
{
    if (depth > 1)
        descend(depth - 1, millions);
    else
        BURN(millions * 1000000);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    return 0;
}
