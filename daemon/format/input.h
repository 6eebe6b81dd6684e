/* Reads profiles in any format that smolder knows, telling them apart by their bytes. */
#pragma once

#include "format/bare_profile.h"

/* "-" is standard input. Pipes are welcome. */
GBytes *input_read(const char *path, GError **error);

/* pprof comes back in `profile`; folded text and tree bytes go into `bare`, and leave it NULL. Any
 * of them may be gzipped. An error starts with `name`, and with the line where there is one. */
bool input_decode(const char *name, GBytes *bytes, BareProfile *bare, Profile **profile,
                  GError **error);
