/* When the unwind tables in use do not all fit, they would push each other out without end. So
 * loading a table again gets one part in RELOAD_SHARE of a CPU, and may run that far ahead.
 *
 * Small files come first: one reload of a large program costs as much as a thousand of theirs, and
 * would keep the C library's table out for minutes. */
#pragma once

#include "base/units.h"

#define RELOAD_SHARE 50
#define RELOAD_CREDIT_NS (60 * NS_PER_S)
#define RELOAD_OVERHEAD_NS NS_PER_MS /* beside the child's work */
#define RELOAD_SMALL_BYTES (16 * MIB)

/* Monotonic: until when the reloads so far have spent the share. */
typedef struct {
    int64_t of_all_ns, of_small_ns;
} ReloadBudget;

static inline bool reload_is_affordable(const ReloadBudget *budget, size_t file_bytes,
                                        int64_t now_ns)
{
    return (file_bytes <= RELOAD_SMALL_BYTES ? budget->of_small_ns : budget->of_all_ns) <=
           now_ns + RELOAD_CREDIT_NS;
}

static inline void reload_charge(ReloadBudget *budget, size_t file_bytes, int64_t began_ns,
                                 int64_t work_ns)
{
    int64_t cost_ns = (work_ns + RELOAD_OVERHEAD_NS) * RELOAD_SHARE;
    budget->of_all_ns = MAX(budget->of_all_ns, began_ns) + cost_ns;
    if (file_bytes <= RELOAD_SMALL_BYTES)
        budget->of_small_ns = MAX(budget->of_small_ns, began_ns) + cost_ns;
}
