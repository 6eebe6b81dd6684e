/* The facts that head a report, in text or on a page. */
#pragma once

#include "report/difference.h"

/* Begins the name of the --by node for samples that lack the key. */
#define MISSING_SCOPE_PREFIX "[no "

/* How much of a service ends in `other` on each side of a difference. */
typedef struct {
    const char *service;
    double after, before;
} Hidden;

typedef struct {
    const char *title; /* a kind's, or another tool's sample type */
    const char *unit;  /* of the tree's values: "nanoseconds", "bytes", "count", or any other */
    /* Ready to show: the host, the span with its zone, the rate, the share of complete stacks. Only
     * what is known is there. */
    GPtrArray *facts;
    GPtrArray *notes; /* whole sentences on what was left out or folded away */
    /* If not 0, a value divided by this is a number of cores. */
    int64_t duration_ns;
    int64_t total;
    int64_t covered_ns; /* the time for which there is data, or 0 */
    bool reversed;      /* the tree has the leaves at its root */

    bool is_difference; /* then it has the rest too */
    Noise noise;
    GArray *hidden;        /* of Hidden; `noise` has the bound for any other scope */
    bool scopes_are_exact; /* pruning has hidden nothing from their totals */
} Report;
