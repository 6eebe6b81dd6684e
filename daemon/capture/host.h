/* Whether this host lets the sampler run. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Fails with one line that names the first cause and its remedy: a kernel that is too old or can
 * deadlock, no BTF, lockdown, a missing capability. */
bool host_require(bool allow_unsafe_kernel, GError **error);
