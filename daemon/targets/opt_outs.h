/* The pods that have opted out, kept in a file, so that their wish holds when the daemon starts
 * while the API server does not answer. Thread-safe, with one thread that writes. */
#pragma once

#include <stdbool.h>

typedef struct OptOuts OptOuts;

/* `folder` may be NULL, and then nothing is kept. */
OptOuts *opt_outs_open(const char *folder);
void opt_outs_free(OptOuts *list);

bool opt_outs_include(OptOuts *list, const char *key);
/* Waits for the disk if that is a change. */
void opt_outs_set(OptOuts *list, const char *key, bool opts_out);
