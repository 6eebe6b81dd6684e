/* Sorting by address, and binary search for a boundary, which bsearch() cannot do. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For addresses, and for structs that start with one. */
static inline int compare_addresses(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* How many of `count` items meet `condition`, given that those that do come first. The condition
 * names the item's number as `index`. */
#define COUNT_WHILE(index, count, condition)                                                       \
    ({                                                                                             \
        size_t bisect_low = 0, bisect_high = (count);                                              \
        while (bisect_low < bisect_high) {                                                         \
            size_t index = bisect_low + (bisect_high - bisect_low) / 2;                            \
            if (condition)                                                                         \
                bisect_low = index + 1;                                                            \
            else                                                                                   \
                bisect_high = index;                                                               \
        }                                                                                          \
        bisect_low;                                                                                \
    })
