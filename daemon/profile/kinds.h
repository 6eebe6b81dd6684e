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
    COLUMN_RESIDENT_SAMPLES,
    COLUMN_RESIDENT,
    COLUMN_FAULTED_SAMPLES,
    COLUMN_FAULTED,
    COLUMN_IN_USE_OBJECTS,
    COLUMN_IN_USE_SPACE,
    COLUMN_ALLOC_OBJECTS,
    COLUMN_ALLOC_SPACE,
    COLUMN_SPANS,
    COLUMN_TIME, /* without that in the timed calls inside, so that it adds up along a stack */
    COLUMN_CALLS,
    COLUMN_CALL_TIME,
    COLUMN_LONGEST_CALL,
    CAPTURE_COLUMN_COUNT,
    CPU_COLUMN_COUNT = COLUMN_WAITS,
};
extern const Column CAPTURE_COLUMNS[CAPTURE_COLUMN_COUNT];

/* The innermost scope of a sample of calls: where their range of lengths starts, in nanoseconds,
 * or one of the two below. */
#define LABEL_LASTED "lasted"
#define LASTED_NO_RETURN "no return"
#define LASTED_NO_ENTRY "no entry"

/* What the rows of a kind's default report are. */
typedef enum {
    TABLE_OF_FUNCTIONS,
    TABLE_OF_CALLERS, /* functions, with the application's charged for the libraries below them */
    TABLE_OF_WAITS,
    TABLE_OF_SPANS,
} TableShape;

typedef struct {
    const char *flag;  /* which turns it on, as a flag or a parameter; NULL if it is always on */
    const char *title; /* of a report */
    const char *event; /* what its first column counts */
    const Column *columns;
    size_t column_count;
    const char *pushed_name;              /* Pyroscope's __name__; delivery's notes depend on it */
    const char *rate_column, *rate_words; /* for its weight in each second, or NULL */
    bool is_ticks;                        /* its events are the timer's, which the ledger counts */
    bool has_probes;                      /* so it needs chosen processes */
    TableShape table;
    const Column *pushed_type; /* where that is not its own */
    const char *setting;       /* with which the daemon records it in every window, or NULL */
    const char *note;          /* on how to read a report, or NULL */
    const char *when_empty;    /* the reason to give, or NULL */
} Kind;

extern const Kind KINDS[KIND_COUNT];

/* The sample type that it is shown and pushed by. */
static inline const char *kind_type(const Kind *kind)
{
    return kind->columns[1].type;
}

/* The kind that has a column of this type, or KIND_COUNT. */
enum kind kind_with_type(const char *type);
