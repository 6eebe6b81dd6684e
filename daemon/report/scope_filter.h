/* Picks samples by service and label, and remembers what it was shown, so that a wrong name can be
 * answered with the right ones. */
#pragma once

#include "profile/profile.h"

typedef struct ScopeFilter ScopeFilter;

/* As in ViewOptions. A service may also be given by its systemd unit. A malformed one is an
 * ERROR_USAGE. */
ScopeFilter *scope_filter_new(char **services, char **where, const char *by, GError **error);
void scope_filter_free(ScopeFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScopeFilter, scope_filter_free)
/* For the names that it has seen. */
size_t scope_filter_bytes(const ScopeFilter *filter);

bool scope_filter_accepts(ScopeFilter *filter, const Profile *profile, const Sample *sample);
/* Whether it could be accepted if it had more scope labels. Remembers nothing. */
bool scope_filter_may_accept(const ScopeFilter *filter, const Profile *profile,
                             const Sample *sample);
/* "service web and thread a, b", or NULL where every sample is accepted. */
char *scope_filter_describe(const ScopeFilter *filter);
/* The keys of `by`: NULL where it was not given, none for "none". */
const char *const *scope_filter_keys(const ScopeFilter *filter);
/* Fails with ERROR_NOT_FOUND if a service, key or value was asked for and never seen. */
bool scope_filter_check(const ScopeFilter *filter, GError **error);
/* Counts what `other` saw as seen. */
void scope_filter_learn(ScopeFilter *filter, const ScopeFilter *other);

/* A scope label, a label of the service, "service" or "hostname"; NULL where the sample has none.
 */
const char *sample_label(const Profile *profile, const Sample *sample, const char *key);

/* A set that owns its strings. */
GHashTable *name_set_new(void);
/* "a, b, c and 12 more": the set, sorted and printable. */
char *list_names(GHashTable *names);
