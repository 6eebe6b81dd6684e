/* Binary search for a boundary, which bsearch() cannot do. */
#pragma once

#include <stddef.h>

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
