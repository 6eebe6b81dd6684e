/* The flags that ask for a burst, shared by `record` and `dump`:
 * [-d DUR] [-F HZ] [-p PID]..., and those of the kinds */
#pragma once

#include "control/burst_request.h"

/* Parsing checks each flag and fills `request`, which starts zeroed:
 *     g_auto(BurstRequest) request = {0};
 *     g_option_context_add_group(context, capture_option_group(&request)); */
GOptionGroup *capture_option_group(BurstRequest *request);

/* As burst_request_finish. A kind's flag and its --type each imply the other. `type` is the view's,
 * and one that no capture has is an ERROR_USAGE. */
bool capture_options_finish(BurstRequest *request, bool has_targets, char **type, GError **error);
