/* Writes a capture. It cannot be taken again, so a failure does not lose it. */
#pragma once

#include "cli/view_options.h"

/* Where the view cannot be written, the whole capture goes to a temporary file, and a message
 * names it. */
bool capture_output_write(const ViewFlags *flags, View *view, Profile *capture, GError **error);
