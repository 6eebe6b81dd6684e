/* generated_code SECONDS [JITDUMP]: main calls a generated function at CODE, which calls one at
 * CODE + 64, which calls spin. Maps the file JITDUMP, as a runtime does that writes one. */
#include <fcntl.h>
#include <stdlib.h>

#include "generated_code.h"
#include "spin.h"

static double seconds;

static NAMED void spin(void)
{
    SPIN(seconds);
}

int main(int argc, char **argv)
{
    seconds = strtod(argv[1], NULL);
    if (argc > 2 &&
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[2], O_RDONLY), 0) == MAP_FAILED)
        return 1;
    if (!map_code())
        return 1;
    memcpy(CODE, OUTER, sizeof OUTER);
    memcpy(CODE + 64, INNER, sizeof INNER);
    __builtin___clear_cache(CODE, CODE + 128);
    ((void (*)(char *, void (*)(void)))CODE)(CODE + 64, spin);
    return 0;
}
