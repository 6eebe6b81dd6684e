/* Spins in a function that follows a call of abort() and is known only by its address, under a case
 * of a switch that calls exit(). Prints that function's offset. */
#include <stdio.h>
#include <stdlib.h>

extern char __ehdr_start[];
static volatile long total;

__attribute__((noinline)) static void check(long value)
{
    if (value > 9)
        abort();
    total += value;
}

static void spin(void)
{
    for (long i = 0; i < 30000000; i++)
        total++;
}

__attribute__((noinline)) static void obey(int command)
{
    switch (command) {
    case 0:
        check(1);
        total++;
        break;
    case 2:
        check(7);
        total--;
        break;
    case 3:
        total *= 3;
        check(2);
        total ^= 5;
        break;
    case 4:
        check(total);
        total += 9;
        break;
    case 1:
        exit(0);
    default:
        break;
    }
}

void (*volatile at_the_end)(void) = spin;

int main(int argc, char **argv)
{
    (void)argv;
    check(argc);
    printf("%#lx\n", (long)((char *)at_the_end - __ehdr_start));
    atexit(at_the_end);
    obey(argc);
    return 1;
}
