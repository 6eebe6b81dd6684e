/* A program of three units, each this file with -DUNIT=0, 1 or 2. It is read, not run. Its inlined
 * calls are scattered, and differ between the units. */
#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#ifndef UNIT
#define UNIT 0
#endif
#define OWN(name) JOIN(name, UNIT)
#define INLINE static inline __attribute__((always_inline))

struct OWN(shelf) {
    volatile int items[8 + UNIT];
};
struct OWN(shelf) OWN(stock);

/* With cold code, or main(), GCC's unit is in several pieces, and its ranges have no common base.
 */
#if UNIT == 1
__attribute__((cold))
#endif
void complain(int n);
int work1(int n), work2(int n);

INLINE int OWN(fetch)(int n)
{
    if (__builtin_expect(n > 1000 + UNIT, 0))
        complain(n);
    return OWN(stock).items[n & 7] * (3 + UNIT);
}

INLINE int OWN(sum)(int n)
{
    int total = 0;
    for (int i = 0; i < n; i++)
        total += OWN(fetch)(total) ^ OWN(fetch)(i);
    return total;
}

int OWN(rest)(int n)
{
    return OWN(fetch)(n) / OWN(fetch)(n + 1);
}

int OWN(work)(int n)
{
    return OWN(sum)(n) + OWN(sum)(n / (2 + UNIT));
}

#if UNIT == 0
__attribute__((noinline)) void complain(int n)
{
    stock0.items[0] = n;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    return sum0(argc) + work1(argc) + work2(argc);
}
#endif
