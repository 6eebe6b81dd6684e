/* The daemon's one error domain. A message names the thing, the cause and the way out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SMOLDER_ERROR smolder_error_quark()
GQuark smolder_error_quark(void);

typedef enum {
    ERROR_FAILED,    /* exit status 1, HTTP 500 */
    ERROR_USAGE,     /* exit status 2, HTTP 400 */
    ERROR_NOT_FOUND, /* exit status 1, HTTP 404 */
    ERROR_BUSY,      /* exit status 1, HTTP 429 */
    ERROR_FORBIDDEN, /* exit status 1, HTTP 403 */
    ERROR_KERNEL,    /* exit status 1, and only at start-up */
} ErrorCode;

/* These set the error and return false, so that a caller can `return fail(...)`. */
#define fail(error, ...) fail_as(error, ERROR_FAILED, __VA_ARGS__)
bool fail_as(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of errno. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
