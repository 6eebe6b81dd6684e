/* Moments as people type and read them, in nanoseconds of the wall clock. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "now", "2h", "90m ago", "02:55" (its latest past occurrence), "yesterday 9:30pm", "2026-03-01",
 * "2026-03-01 02:55:10", RFC 3339, or a Unix time. Without a zone it is local time. Errors are
 * ERROR_USAGE and say what is accepted. */
bool parse_moment(const char *text, int64_t now_ns, int64_t *ns, GError **error);

/* Either text may be NULL: the span then ends now, or starts a minute before its end. */
bool parse_span(const char *since, const char *until, int64_t now_ns, int64_t *since_ns,
                int64_t *until_ns, GError **error);

/* "2026-03-01 02:55:10 CET" */
char *format_moment(int64_t ns);
