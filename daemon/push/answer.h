/* What a server's reply means for the profile that was sent. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VERDICT_RETRY, /* the network, the server or the settings are at fault */
    VERDICT_STORED,
    VERDICT_TOO_LARGE,
    VERDICT_TOO_OLD,
    VERDICT_TOO_NEW,
    VERDICT_REFUSED,
} Verdict;

typedef struct {
    Verdict verdict;
    bool from_pyroscope;    /* an error in its format, not a proxy's */
    int64_t retry_after_ns; /* 0 unless the server asked for a pause */
    int64_t latest_ns;      /* with VERDICT_TOO_NEW: the server takes only profiles before this */
    char message[400];      /* printable, and without secrets */
} Answer;

/* `secrets` is NULL-terminated. A server may repeat them in its reply. */
Answer answer_from_reply(long status, const char *body, const char *const *secrets);
Answer answer_from_failure(const char *stage, const char *cause);
