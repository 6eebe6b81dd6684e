/* Reads profiles in any format that smolder knows, telling them apart by their bytes. */
#pragma once

#include "format/bare_profile.h"
#include "format/folded.h"

/* "-" is standard input. Pipes are welcome. */
GBytes *input_read(const char *path, GError **error);

/* For folded text that is a difference: "STACK BEFORE AFTER". */
typedef struct {
    unsigned values;    /* on each line, if the user has said so; else 0 */
    BareProfile before; /* gets the first of two */
    FoldedShape shape;  /* what the last input was taken for */
} Differences;

/* pprof and perf's text come back in `profile`; folded text and tree bytes go into `bare`, and
 * leave it NULL. Any of them may be gzipped. An error starts with `name`, and with the line where
 * there is one. Without `differences`, a folded line has one value. */
bool input_decode(const char *name, GBytes *bytes, BareProfile *bare, Differences *differences,
                  Profile **profile, GError **error);
