/* Which services have a name on the server: a limited number, the heaviest, and the same ones from
 * window to window. Not thread-safe.
 *
 * A service's weight is its CPU time, which halves in ten windows. A free place goes to the
 * heaviest without one. A taken place changes hands only for a service that is more than twice as
 * heavy as its holder, by a margin that chance does not give. It becomes free once its holder has
 * been silent for forty windows. */
#pragma once

#include "push/series.h"

typedef GArray Places;

Places *places_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Places, g_array_unref)

/* Call it once for each window, in order. Returns the `marks` of the window's Rest, or NULL if each
 * of its services has a place. */
char *places_assign(Places *places, const Profile *window, unsigned place_count);

size_t places_bytes(const Places *places);
