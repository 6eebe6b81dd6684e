/* chain SECONDS: spins in main;a;b;c. */
#include <stdlib.h>

#include "spin.h"

NAMED static void c(double seconds)
{
    SPIN(seconds);
}

NAMED static void b(double seconds)
{
    c(seconds);
}

NAMED static void a(double seconds)
{
    b(seconds);
}

int main(int argc, char **argv)
{
    a(argc > 1 ? strtod(argv[1], NULL) : 1);
    return 0;
}
