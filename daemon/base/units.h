/* Durations and sizes as people type them. Errors are ERROR_USAGE and say what is accepted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* "15s", "1.5h", "1h 30m", "2 days"; a bare number is seconds. */
bool parse_duration(const char *text, int64_t *ns, GError **error);
/* "64M", "256 MB", "1.5GiB"; a bare number is bytes. Every unit is a power of 1024. */
bool parse_size(const char *text, size_t *bytes, GError **error);
/* "yes", "true", "on" or "1", and their opposites, in any case. */
bool parse_switch(const char *text, bool *on, GError **error);

int64_t monotonic_ns(void);
int64_t realtime_ns(void);
int64_t thread_cpu_ns(void);
