/* Time spent by each group, step by step, and its table. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Timeline Timeline;

Timeline *timeline_new(void);
void timeline_free(Timeline *timeline);

/* Steps may come in any order, and overlap. A start of 0 is unknown. */
void timeline_begin_step(Timeline *timeline, int64_t start_ns, int64_t duration_ns);
void timeline_add(Timeline *timeline, const char *group, int64_t value);

/* Each group's value in each step. */
typedef void (*TimelineVisitor)(const char *group, double value, void *context);
void timeline_visit(const Timeline *timeline, TimelineVisitor visit, void *context);

size_t timeline_bytes(const Timeline *timeline);
/* Joins steps two by two, to take less memory. */
void timeline_coarsen(Timeline *timeline);

/* The time that at least one step covers. */
int64_t timeline_covered_ns(const Timeline *timeline);

/* Cores, waiting threads or MiB/s, as `title` says, by group. Neighbouring steps share a row to
 * stay within `max_rows`. */
void timeline_write(const Timeline *timeline, const char *title, const char *unit, size_t max_rows,
                    FILE *out);
