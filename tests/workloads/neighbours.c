/* neighbours SECONDS: spins in a static function that lies right after an exported one. With
 * -DLIBRARY it has no main, and with -DCALLER nothing else. HOT renames the static function. */
#include <stdlib.h>

#include "spin.h"

#ifndef HOT
#define HOT hot
#endif

void enter(double seconds);

#ifndef CALLER
NAMED int neighbour(int number)
{
    return number + 1;
}

NAMED static void HOT(double seconds)
{
    SPIN(seconds);
}

NAMED void enter(double seconds)
{
    HOT(seconds);
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
    enter(argc > 1 ? strtod(argv[1], NULL) : 1);
    return 0;
}
#endif
