/* What has become of the pushes so far. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t sent, pending, rejected, expired; /* profiles */
    uint64_t failures, bytes_sent;
    int64_t last_success_ns; /* wall clock, or 0 */
    int64_t clock_lead_ns;   /* while windows wait that were too new: by how much, at least */
    unsigned other_services; /* those of the last window that had no place under max_series */
    char url[512];           /* without secrets; "" when nothing is pushed */
    char last_error[512];    /* "" once a push succeeds */
} PushStats;
