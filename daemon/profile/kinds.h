/* What each kind of profile measures, and the words for it. See docs/internals/adding-a-kind.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/kind.h"

/* One type of value. A column with `is_max` combines by maximum, the others by sum. */
typedef struct {
    const char *type;
    const char *unit;
    bool is_max;
} Column;

/* What smolder captures. A kind's columns stand together: its events, their weight, and perhaps
 * the heaviest one. */
enum {
    COLUMN_SAMPLES,
    COLUMN_CPU,
    COLUMN_WAITS,
    COLUMN_OFFCPU,
    COLUMN_LONGEST,
    CAPTURE_COLUMN_COUNT,
    CPU_COLUMN_COUNT = COLUMN_WAITS,
};
extern const Column CAPTURE_COLUMNS[CAPTURE_COLUMN_COUNT];

typedef struct {
    const char *flag;  /* which turns it on, as a flag or a parameter; NULL if it is always on */
    const char *title; /* of a report */
    const char *event; /* what its first column counts */
    const Column *columns;
    size_t column_count;
    const char *pushed_name;              /* Pyroscope's __name__; delivery's notes depend on it */
    const char *rate_column, *rate_words; /* for its weight in each second */
    bool is_ticks;                        /* its events are the timer's, which the ledger counts */
    bool lists_waits; /* its default report has a row for each wait, not for each function */
} Kind;

extern const Kind KINDS[KIND_COUNT];

/* The sample type that it is shown and pushed by. */
static inline const char *kind_type(const Kind *kind)
{
    return kind->columns[1].type;
}

/* The kind that has a column of this type, or KIND_COUNT. */
enum kind kind_with_type(const char *type);
