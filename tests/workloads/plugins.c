/* plugins ROUNDS LIBRARY...: loads each in turn, at the address of the last, and works in it while
 * it maps and unmaps memory.
 *
 * With -DPLUGIN=NAME -DFRAME_BYTES=N it is such a library. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

#define MAPPED_BYTES 4096

#ifdef PLUGIN

NAMED static void PLUGIN(void)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    for (double end = cpu_seconds() + 0.01 + frame[0]; cpu_seconds() < end;) {
        munmap(mmap(NULL, MAPPED_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               MAPPED_BYTES);
        BURN(100000);
    }
}

void serve(void);

void serve(void)
{
    PLUGIN();
}

#else

int main(int argc, char **argv)
{
    for (long round = argc > 2 ? strtol(argv[1], NULL, 10) : 0; round > 0; round--) {
        void *library = dlopen(argv[2 + round % (argc - 2)], RTLD_NOW);
        void *serve = library ? dlsym(library, "serve") : NULL;
        if (!serve)
            return 1;
        ((void (*)(void))serve)();
        dlclose(library);
    }
    return 0;
}

#endif
