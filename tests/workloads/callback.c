/* callback SECONDS: libc calls back into main;a;b;c, which makes system calls. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

NAMED static void c(double seconds)
{
    static char buffer[8 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        if (read(zero, buffer, sizeof(buffer)) < 0)
            abort();
}

NAMED static int b(const void *seconds, const void *same)
{
    c(*(const double *)seconds);
    return seconds < same;
}

NAMED static void a(double seconds)
{
    qsort((double[]){seconds, seconds}, 2, sizeof(double), b);
}

int main(int argc, char **argv)
{
    a(argc > 1 ? strtod(argv[1], NULL) : 1);
    return 0;
}
