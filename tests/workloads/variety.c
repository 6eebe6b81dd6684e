/* variety: runs briefly through many shapes of frame, in its own code and in libc's. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

NAMED static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

NAMED static void fill(char *buffer, size_t size)
{
    snprintf(buffer, size, "%zu %s %g", size, "text", 1.5);
}

NAMED static size_t with_alloca(size_t size)
{
    char *buffer = alloca(size);
    fill(buffer, size);
    return strlen(buffer);
}

/* An aligned variable beside an alloca makes gcc keep the CFA in memory. */
NAMED static size_t realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    char *buffer = alloca(size);
    fill(aligned, sizeof(aligned));
    fill(buffer, size);
    return strlen(aligned) + strlen(buffer);
}

NAMED static size_t choose(int which, size_t size)
{
    switch (which) {
    case 0:
        return size + with_alloca(size);
    case 1:
        return size * realigned(size);
    case 2:
        return size - (cpu_seconds() > 0);
    case 3:
        return size + (size_t)strtod("2.5e1", NULL);
    case 4:
        return size + time(NULL) % 2;
    default:
        abort();
    }
}

int main(void)
{
    int numbers[] = {4, 2, 0, 3, 1};
    qsort(numbers, 5, sizeof(*numbers), compare);
    size_t total = 0;
    for (int i = 0; i < 5; i++)
        total += choose(numbers[i], 40);
    return total == 0;
}
