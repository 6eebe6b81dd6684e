/* The commands that show one JSON answer of the daemon: smolder NAME [--socket PATH] [--json] */
#pragma once

#include <jansson.h>

#include "control/control.h"

#define FULL_FLAG_HELP "Read every stack of a long span, not its summaries"
#define SOCKET_FLAG_HELP "The daemon's socket (default " DEFAULT_SOCKET ")"

typedef struct {
    const char *summary;
    const char *route;
    void (*print)(json_t *answer);
} Query;

/* Returns the exit status. */
int query_run(const Query *query, int argc, char **argv);

/* The object's string, made safe for a terminal; "" if there is none. */
char *query_text(const json_t *object, const char *key);
