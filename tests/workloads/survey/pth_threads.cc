/* Threads of GNU Pth, which are built on makecontext. */
#include <pth.h>

static volatile unsigned total;

static void *count(void *)
{
    for (int round = 0; round < 5000; round++) {
        for (unsigned i = 0; i < 10000; i++)
            total += i;
        pth_yield(nullptr);
    }
    return nullptr;
}

int main()
{
    pth_init();
    pth_t threads[] = {pth_spawn(PTH_ATTR_DEFAULT, count, nullptr),
                       pth_spawn(PTH_ATTR_DEFAULT, count, nullptr)};
    for (pth_t thread : threads)
        pth_join(thread, nullptr);
}
