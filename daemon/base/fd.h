/* A descriptor that closes with its scope: `g_auto(Fd) fd = open(...)`. g_steal_fd() keeps it. */
#pragma once

#include <glib.h>
#include <unistd.h>

typedef int Fd;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Fd, close, -1)
