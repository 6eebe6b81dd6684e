/* Machine code for the workloads that generate it. */
#pragma once

#include <string.h>
#include <sys/mman.h>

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

static inline int map_code(void)
{
    return mmap(CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == CODE;
}
