/* split SECONDS: spends 70% of its time in `most` and 30% in `rest`. */
#include <stdlib.h>

#include "spin.h"

NAMED static void most(double seconds)
{
    SPIN(seconds);
}

NAMED static void rest(double seconds)
{
    SPIN(seconds);
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    for (int turn = 0; turn < 4; turn++) {
        most(0.7 * seconds / 4);
        rest(0.3 * seconds / 4);
    }
    return 0;
}
