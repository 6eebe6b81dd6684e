/* The flags that ask for a burst, shared by `record` and `dump`:
 * [-d DUR] [-F HZ] [-p PID]..., and those of the kinds */
#pragma once

#include "control/burst_request.h"

/* Parsing checks the flags and fills `request`, which starts zeroed, defaults included:
 *     g_auto(BurstRequest) request = {0};
 *     g_option_context_add_group(context, capture_option_group(&request)); */
GOptionGroup *capture_option_group(BurstRequest *request);

/* For a capture, a kind's flag and its --type each imply the other. `type` is the view's. One that
 * no capture has is an ERROR_USAGE. */
bool capture_agree_on_type(BurstRequest *request, char **type, GError **error);
