/* generated_code SECONDS [JITDUMP]: main calls a generated function at CODE, which calls one at
 * CODE + 64, which calls spin. Maps the file JITDUMP, as a runtime does that writes one. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define CODE ((char *)0x7000000000)

/* Each sets up a frame, and calls its first argument or its second. */
#ifdef __aarch64__
#define FUNCTION(call) "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91" call "\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"
#define OUTER FUNCTION("\x00\x00\x3f\xd6")
#define INNER FUNCTION("\x20\x00\x3f\xd6")
#else
#define FUNCTION(call) "\x55\x48\x89\xe5" call "\x5d\xc3"
#define OUTER FUNCTION("\xff\xd7")
#define INNER FUNCTION("\xff\xd6")
#endif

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
    if (mmap(CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != CODE)
        return 1;
    memcpy(CODE, OUTER, sizeof OUTER);
    memcpy(CODE + 64, INNER, sizeof INNER);
    __builtin___clear_cache(CODE, CODE + 128);
    ((void (*)(char *, void (*)(void)))CODE)(CODE + 64, spin);
    return 0;
}
