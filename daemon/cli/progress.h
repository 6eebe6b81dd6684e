/* A progress bar on standard error. It shows only on a terminal, and only once the work has taken
 * long enough to wonder about. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *title;
    int64_t next_draw_ns;
    bool drawn;
} Progress;

Progress progress_start(const char *title);
void progress_update(Progress *progress, size_t done, size_t total);
/* For work without a known end: a line of text in place of the bar. */
void progress_tell(Progress *progress, const char *text);
/* Erases the bar. */
void progress_end(Progress *progress);
