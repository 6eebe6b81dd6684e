/* hoard CASE [MB] [wait]: takes memory in known amounts. With "wait" it says "ready" and reads a
 * line before each time that it does so. */
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define OWN __attribute__((noinline))
#else
#define OWN __attribute__((noipa))
#endif
#define MB 1000000
#define PAGE 4096
#define HUGE_PAGE (2 << 20)

static void *volatile sink;
static int megabytes = 100;

static inline __attribute__((always_inline)) char *touch(char *memory, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PAGE)
        ((volatile char *)memory)[at] = 1;
    return sink = memory;
}

static char *map(size_t bytes, int sharing)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
}

/* Or a later block would get pages that an earlier one has touched, as it would from a huge one. */
static void keep_large_blocks_apart(int bytes)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, bytes);
    mallopt(M_TOP_PAD, 0);
#endif
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/* One megabyte, in blocks of three sizes. */
OWN static void keeps(void)
{
    for (int i = 0; i < 100; i++)
        touch(malloc(1000), 1000);
    for (int i = 0; i < 40; i++)
        touch(malloc(10000), 10000);
    for (int i = 0; i < 5; i++)
        touch(malloc(100000), 100000);
}

/* Ten, in blocks that glibc gives back to the kernel. */
OWN static void churns(void)
{
    for (int i = 0; i < 10; i++)
        free(touch(malloc(MB), MB));
}

OWN static void leak(void)
{
    keep_large_blocks_apart(MB / 2);
    for (int i = 0; i < megabytes; i++) {
        keeps();
        churns();
    }
}

OWN static void grows(void)
{
    for (;;) {
        touch(malloc(MB), MB);
        usleep(2000);
    }
}

OWN static void keeps_one(void)
{
    touch(malloc(100000), 100000);
}

OWN static void churns_one(void)
{
    free(touch(calloc(1, 200000), 200000));
}

OWN static void turn(void)
{
    keeps_one();
    churns_one();
    usleep(40000);
    sink = NULL;
}

/* Slowly enough for probes under emulation. */
OWN static void trickles(void)
{
    keep_large_blocks_apart(65536);
    for (;;)
        turn();
}

OWN static void small_turn(void)
{
    sink = malloc(24);
}

OWN static void large_turn(void)
{
    sink = malloc(1000);
}

/* The two repeat every 1024 bytes, which a sampler with a fixed step would fall in with. */
OWN static void rhythm(void)
{
    for (int i = 0; i < megabytes * 1000; i++) {
        small_turn();
        large_turn();
    }
}

/* Each keeps 10 MB in blocks so large that none is sampled, and frees as much. */
#define FORM(name, call)                                                                           \
    OWN static void name(void)                                                                     \
    {                                                                                              \
        for (int i = 0; i < 200; i++) {                                                            \
            void *block = NULL;                                                                    \
            sink = block = (call);                                                                 \
            if (i % 2)                                                                             \
                free(block);                                                                       \
        }                                                                                          \
    }
FORM(by_malloc, malloc(100000))
FORM(by_calloc, calloc(1000, 100))
FORM(by_realloc, realloc(sink = malloc(50000), 100000))
FORM(by_realloc_of_nothing, realloc(sink = NULL, 100000))
FORM(by_memalign, memalign(4096, 100000))
FORM(by_aligned_alloc, aligned_alloc(32, 100000))
FORM(by_posix_memalign, posix_memalign(&block, 256, 100000) ? NULL : block)

OWN static void by_failing(void)
{
    sink = malloc((size_t)megabytes << 55);
}

OWN static void forms(void)
{
    by_malloc();
    by_calloc();
    by_realloc();
    by_realloc_of_nothing();
    by_memalign();
    by_aligned_alloc();
    by_posix_memalign();
    by_failing();
}

OWN static void takes_huge_pages(size_t bytes)
{
    char *memory = map(bytes + HUGE_PAGE, MAP_PRIVATE);
    memory += -(size_t)memory % HUGE_PAGE;
    madvise(memory, bytes, MADV_HUGEPAGE);
    touch(memory, bytes);
}

OWN static void shares(size_t bytes)
{
    touch(map(bytes, MAP_SHARED), bytes);
}

OWN static void populates(size_t bytes)
{
    sink = map(bytes, MAP_PRIVATE | MAP_POPULATE);
}

OWN static void only_reads(size_t bytes)
{
    volatile char *memory = map(bytes, MAP_PRIVATE);
    for (size_t at = 0; at < bytes; at += PAGE)
        (void)memory[at];
}

OWN static void fills_page_cache(size_t bytes)
{
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);
    if (ftruncate(fd, (off_t)bytes) == 0)
        touch(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), bytes);
}

OWN static void gives_back(size_t bytes)
{
    madvise(touch(map(bytes, MAP_PRIVATE), bytes), bytes, MADV_DONTNEED);
}

OWN static char *writes_first(size_t bytes)
{
    return touch(map(bytes, MAP_PRIVATE), bytes);
}

OWN static void copies_on_write(char *memory, size_t bytes)
{
    touch(memory, bytes);
}

OWN static void pages(void)
{
    size_t bytes = (size_t)megabytes << 20;
    char *memory = writes_first(bytes);
    int line[2];
    if (pipe(line) == 0 && fork() == 0) {
        close(line[1]);
        _exit((int)read(line[0], &(char){0}, 1));
    }
    copies_on_write(memory, bytes);
    takes_huge_pages(bytes);
    shares(bytes);
    populates(bytes);
    only_reads(bytes);
    fills_page_cache(bytes);
    gives_back(bytes);
}

/* Touches small pages, and waits for the kernel to make huge ones of them. */
OWN static void collapses(void)
{
    size_t bytes = (size_t)megabytes << 20;
    char *memory = map(bytes + HUGE_PAGE, MAP_PRIVATE);
    memory += -(size_t)memory % HUGE_PAGE;
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    madvise(touch(memory, bytes), bytes, MADV_HUGEPAGE);
    sleep(5);
}

OWN static void child_keeps(void)
{
    for (int i = 0; i < 100; i++)
        touch(malloc(100000), 100000);
}

OWN static void family(void)
{
    if (fork() == 0) {
        usleep(1000000);
        child_keeps();
        _exit(0);
    }
    wait(NULL);
    by_malloc();
}

static int is_asked(void)
{
    puts("ready");
    fflush(stdout);
    return getchar() == '\n';
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {{"leak", leak},           {"grows", grows},      {"rhythm", rhythm},
                 {"forms", forms},         {"pages", pages},      {"family", family},
                 {"collapses", collapses}, {"trickles", trickles}};
    megabytes = argc > 2 ? atoi(argv[2]) : megabytes;
    for (int done = 0; argc > 3 ? is_asked() : !done; done++)
        for (size_t i = 0; i < sizeof(CASES) / sizeof(*CASES); i++)
            if (strcmp(argv[1], CASES[i].name) == 0)
                CASES[i].run();
    return 0;
}
