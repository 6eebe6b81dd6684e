/* What GLib makes at its first use, keeps under a lock of its own, and hands to every thread. */
#include "tests/races/wrap.h"

#define WRAP_CACHE(type, name, parameter, argument)                                                \
    WRAP(type, name, parameter)                                                                    \
    {                                                                                              \
        type result;                                                                               \
        UNWATCHED(result = REAL(name)(argument));                                                  \
        return result;                                                                             \
    }

WRAP_CACHE(const char *, g_get_host_name, void, )
WRAP_CACHE(const char *, g_strerror, int code, code)
WRAP_CACHE(GQuark, g_quark_from_static_string, const char *name, name)
WRAP_CACHE(GTimeZone *, g_time_zone_new_local, void, )
WRAP_CACHE(GDateTime *, g_date_time_new_from_unix_local, gint64 seconds, seconds)
WRAP_CACHE(GDateTime *, g_date_time_new_from_unix_utc, gint64 seconds, seconds)
