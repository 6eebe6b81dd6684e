/* The commands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define EXIT_USAGE 2

int command_daemon(int argc, char **argv);
int command_record(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_view(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_top(int argc, char **argv);
int command_targets(int argc, char **argv);
int command_status(int argc, char **argv);
int command_check(int argc, char **argv);

/* Logs the error, and returns the exit status that goes with it. */
int command_fail(const GError *error);

/* Parses the flags, leaving the operands in argv from index 1. A wrong flag, or an operand where
 * `takes_operands` is false, is an ERROR_USAGE that names it. */
bool command_parse(GOptionContext *context, int *argc, char ***argv, bool takes_operands,
                   GError **error);
