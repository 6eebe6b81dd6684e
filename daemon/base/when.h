/* Moments as people type and read them, in nanoseconds of the wall clock. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "now", "2h", "90m ago", "02:55" (its latest past occurrence), "yesterday 9:30pm", "2026-03-01",
 * "2026-03-01 02:55:10", RFC 3339, or a Unix time. Without a zone it is local time. Errors are
 * ERROR_USAGE and say what is accepted. */
bool parse_moment(const char *text, int64_t now_ns, int64_t *ns, GError **error);

/* Either text may be NULL: the span then ends now, or starts a minute before its end. The same
 * second twice is that second. */
bool parse_span(const char *since, const char *until, int64_t now_ns, int64_t *since_ns,
                int64_t *until_ns, GError **error);

/* Whether a window belongs to a span: if they overlap, with one exception. Times are printed cut to
 * the second, or in JSON to the millisecond, so a window's printed start lies in the last moments
 * of the window before it. That one is left out. */
bool span_takes_window(int64_t since_ns, int64_t until_ns, int64_t start_ns, int64_t end_ns);

typedef struct {
    int offset_seconds; /* east of UTC */
    char name[16];
} Zone;

/* The local zone, as format_moment shows it. */
Zone zone_at(int64_t ns);

/* "2026-03-01 02:55:10 CET" */
char *format_moment(int64_t ns);
