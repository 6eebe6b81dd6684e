/* reused_code LOG ROUNDS SECONDS [sleep]: generates the functions one, two and three at one
 * address, in turn, and runs them for one, two and three times SECONDS. Each spins or sleeps in a
 * native function of its own, in_NAME, so a stack shows which it was. After each comes `never`,
 * which does not run. LOG says how it tells of them:
 *
 *   appended, truncated, renamed   in a perf map; the last two make it anew each time
 *   dump, untimed                  in a jitdump file, with times and without
 *   late                           likewise without, where code runs before the first record
 *   moved                          likewise, where each is loaded once and then moved in and out
 *   withheld                       likewise, but what follows `one` stays in the writer's buffer
 *
 * With ROUNDS 0 it says "warm" in the first `two`, and stays there. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "generated_code.h"
#include "spin.h"

#define CODE_BYTES 64
#define BUFFER_BYTES 4096

static const char *const NAMES[] = {"one", "two", "three", "never"};
static const char *log_kind;
static int dump = -1, sleeps;
static double seconds;

#define WORK(name, times)                                                                          \
    static NAMED void name(void)                                                                   \
    {                                                                                              \
        if (sleeps)                                                                                \
            usleep((useconds_t)((times)*seconds * 1e6));                                           \
        else                                                                                       \
            for (double end = cpu_seconds() + (times)*seconds; cpu_seconds() < end;)               \
                BURN(20000);                                                                       \
    }
WORK(in_one, 1)
WORK(in_two, 2)
WORK(in_three, 3)

static int is(const char *kind)
{
    return !strcmp(log_kind, kind);
}

static void put(int fd, const void *bytes, size_t size)
{
    if (write(fd, bytes, size) != (ssize_t)size)
        exit(1);
}

static void log_line(const char *name)
{
    char path[64], line[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    int fd = open(is("renamed") ? "/tmp/next.map" : path,
                  O_WRONLY | O_CREAT | (is("appended") ? O_APPEND : O_TRUNC), 0644);
    put(fd, line, snprintf(line, sizeof(line), "%lx %x %-5s\n", (long)CODE, CODE_BYTES, name));
    close(fd);
    if (is("renamed") && rename("/tmp/next.map", path))
        exit(1);
}

static uint64_t timestamp(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return is("untimed") || is("late") ? 0 : now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void log_load(const char *name, const char *code)
{
    struct {
        uint32_t type, length;
        uint64_t time, ids, vma, start, size, index;
        char name[8], code[CODE_BYTES];
    } record = {0, sizeof(record), timestamp(), .start = (uintptr_t)code, .size = CODE_BYTES};
    memcpy(record.name, name, strlen(name));
    memcpy(record.code, code, CODE_BYTES);
    put(dump, &record, sizeof(record));
}

static void log_move(const char *from, const char *to)
{
    uint64_t record[] = {1 | UINT64_C(64) << 32, timestamp(),   0,          0,
                         (uintptr_t)from,        (uintptr_t)to, CODE_BYTES, 0};
    put(dump, record, sizeof(record));
}

static char *shelf(int which)
{
    return CODE + (size_t)(which + 1) * CODE_BYTES;
}

static void open_dump(void)
{
    dump = open("/tmp/jit-1.dump", O_RDWR | O_CREAT | O_TRUNC, 0644);
    put(dump, (uint32_t[10]){0x4a695444, 1, 40}, 40);
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED)
        exit(1);
    for (int which = 0; which < 4 && is("moved"); which++)
        log_load(NAMES[which], shelf(which));
}

static void generate(int which)
{
    if (is("moved") && CODE[CODE_BYTES / 2])
        log_move(CODE, shelf(CODE[CODE_BYTES / 2] - 1));
    memset(CODE, which + 1, CODE_BYTES);
    memcpy(CODE, OUTER, sizeof(OUTER));
    __builtin___clear_cache(CODE, CODE + CODE_BYTES);
    if (dump < 0)
        log_line(NAMES[which]);
    else if (is("moved"))
        log_move(shelf(which), CODE);
    else if (!is("withheld") || !which)
        log_load(NAMES[which], CODE);
    if (is("withheld") && !which) {
        uint32_t filler[BUFFER_BYTES / 4] = {99, BUFFER_BYTES};
        put(dump, filler, BUFFER_BYTES - lseek(dump, 0, SEEK_CUR));
    }
}

int main(int argc, char **argv)
{
    static void (*const WORKS[])(void) = {in_one, in_two, in_three};
    log_kind = argv[1];
    long rounds = strtol(argv[2], NULL, 10);
    seconds = strtod(argv[3], NULL);
    sleeps = argc > 4;
    if (!map_code())
        return 1;
    if (is("dump") || is("untimed") || is("late") || is("moved") || is("withheld"))
        open_dump();
    if (is("late")) {
        memcpy(CODE, OUTER, sizeof(OUTER));
        __builtin___clear_cache(CODE, CODE + CODE_BYTES);
        for (int i = 0; i < 10; i++, usleep(10000))
            ((void (*)(void (*)(void)))CODE)(in_one);
    }
    for (long turn = 0; !rounds || turn < 3 * rounds; turn++) {
        generate((int)(turn % 3));
        if (!rounds && turn) {
            put(STDOUT_FILENO, "warm\n", 5);
            seconds = 1000;
        }
        ((void (*)(void (*)(void)))CODE)(WORKS[turn % 3]);
        generate(3);
    }
    return 0;
}
