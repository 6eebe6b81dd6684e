/* moved_text SECONDS HOW: moves code out of its file as huge-page loaders do, prints a line, waits
 * for a byte of input, spins in main;outer;spin, and waits for another.
 *
 *   page       the page of spin, to anonymous memory
 *   text       the code of the program and of each library, likewise
 *   memfd      the same, to unlinked files
 *   segments   every segment of the program, so that no mapping of its file is left
 *   holes      moves nothing, and calls spin through code that it generates in the pages before and
 *              after its own, which the linker must have left free
 *   together   the same, in one mapping with its own code */
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "generated_code.h"
#include "spin.h"

typedef struct {
    char *start, *end;
} Pages;

static double seconds;
static const char *how;
static size_t page;
static Pages own_code;

NAMED static void spin(void)
{
    SPIN(seconds);
}

NAMED static void outer(void)
{
    spin();
}

static bool is(const char *name)
{
    return strcmp(how, name) == 0;
}

static void check(bool has_worked)
{
    if (!has_worked) {
        perror(how);
        exit(1);
    }
}

static Pages pages_around(uintptr_t address, size_t size)
{
    return (Pages){(char *)(address & -page), (char *)((address + size + page - 1) & -page)};
}

/* With `margin` bytes of zeros on either side. */
static void move(Pages pages, int rights, size_t margin)
{
    size_t size = pages.end - pages.start, all = size + 2 * margin;
    if (is("memfd")) {
        int fd = memfd_create("text", 0);
        check(write(fd, pages.start, size) == (ssize_t)size &&
              mmap(pages.start, size, rights, MAP_PRIVATE | MAP_FIXED, fd, 0) == pages.start);
        return;
    }
    char *copy = mmap(NULL, all, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(copy != MAP_FAILED);
    memcpy(copy + margin, pages.start, size);
    __builtin___clear_cache(copy, copy + all);
    check(mprotect(copy, all, rights) == 0 && mremap(copy, all, all, MREMAP_MAYMOVE | MREMAP_FIXED,
                                                     pages.start - margin) != MAP_FAILED);
}

static int visit(struct dl_phdr_info *object, size_t size, void *is_program)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum && !strstr(object->dlpi_name, "vdso"); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        Pages pages = pages_around(object->dlpi_addr + segment->p_vaddr, segment->p_memsz);
        bool is_code = segment->p_flags & PF_X;
        if ((char *)spin >= pages.start && (char *)spin < pages.end)
            own_code = pages;
        if (is("segments") ? *(bool *)is_program : is_code && (is("text") || is("memfd")))
            move(pages, PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE), 0);
    }
    *(bool *)is_program = false;
    return 0;
}

static void generate(char *at, const char *code, size_t size)
{
    int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
    check(is("together") ||
          mmap(at, page, rights, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == at);
    memcpy(at, code, size);
    __builtin___clear_cache(at, at + size);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    seconds = strtod(argv[1], NULL);
    how = argv[2];
    page = getpagesize();
    dl_iterate_phdr(visit, &(bool){true});
    if (is("page"))
        move(pages_around((uintptr_t)spin, 1), PROT_READ | PROT_EXEC, 0);
    if (is("together"))
        move(own_code, PROT_READ | PROT_WRITE | PROT_EXEC, page);
    puts("ready");
    fflush(stdout);
    getchar();

    if (is("holes") || is("together")) {
        generate(own_code.start - page, OUTER, sizeof OUTER);
        generate(own_code.end, INNER, sizeof INNER);
        ((void (*)(char *, void (*)(void)))(own_code.start - page))(own_code.end, outer);
    } else {
        outer();
    }
    getchar();
    return 0;
}
