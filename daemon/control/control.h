/* The daemon's HTTP side: the unix socket, and the optional read-only TCP listener. */
#pragma once

#include "control/options.h"

typedef struct Control Control;

/* The options, and what the sources point to, must outlive the Control. */
Control *control_new(const ControlOptions *options, const ControlSources *sources, GError **error);
/* Ends running requests, a burst among them, and removes the socket. */
void control_free(Control *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_free)

/* For the configuration: fails with ERROR_USAGE unless `listen` is an address as above. */
bool control_check_listen(const char *listen, GError **error);
