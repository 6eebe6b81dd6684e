/* Takes the place of GLib's monotonic clock in a test program, which moves it with `clock_lead`. */
#pragma once

#include <glib.h>
#include <time.h>

static _Atomic gint64 clock_lead;

gint64 g_get_monotonic_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000 + clock_lead;
}
