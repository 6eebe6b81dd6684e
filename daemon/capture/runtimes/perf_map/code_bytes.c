#include "capture/runtimes/perf_map/code_bytes.h"

#include <stdint.h>
#include <string.h>

#include "capture/runtimes/perf_map/records.h"

/* Heaps lie above the first 4 GiB, where most constants lie below. */
static bool is_pointer(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word >> 32 && !(word >> JIT_ADDRESS_BITS);
}

/* On x86-64 as the operand of a `movabs`, and on arm64 in a pool of constants. */
static bool may_hold_pointer(const char *code, size_t at)
{
#ifdef __x86_64__
    return at >= 2 && (code[at - 2] & 0xfe) == 0x48 && (code[at - 1] & 0xf8) == 0xb8 &&
           is_pointer(code + at);
#else
    return at % sizeof(uint32_t) == 0 && is_pointer(code + at);
#endif
}

/* Where the pointer ends that both have around this byte, or 0. */
static size_t end_of_pointer(const char *a, const char *b, size_t at)
{
    for (size_t back = 0; back < sizeof(uint64_t) && back <= at; back++)
        if (may_hold_pointer(a, at - back) && may_hold_pointer(b, at - back))
            return at - back + sizeof(uint64_t);
    return 0;
}

bool code_bytes_match(const char *logged, const char *live, size_t size)
{
    /* The last bytes may be the start of a pointer. */
    for (size_t at = 0; at + sizeof(uint64_t) <= size;) {
        if (logged[at] == live[at])
            at++;
        else if (!(at = end_of_pointer(logged, live, at)))
            return false;
    }
    return true;
}
