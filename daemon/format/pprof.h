/* pprof in and out. What pprof_encode writes, pprof_decode reads back whole: services, labels,
 * frames, columns, grain and info. Equal profiles, built in the same order, give equal bytes. */
#pragma once

#include "profile/profile.h"

/* The sample label that names the service. */
#define PPROF_SERVICE_LABEL "service_name"

/* Not compressed. `comments` are lines for pprof's comment field, NULL-terminated; or NULL. */
GBytes *pprof_encode(const Profile *profile, const char *const *comments);
/* Gzipped, as a file that the user keeps. */
GBytes *pprof_encode_file(const Profile *profile);
/* For a server: samples with no service, the columns and info of `heading`, and the FrameIds of
 * `frames`. */
GBytes *pprof_encode_samples(const Profile *heading, const Profile *frames,
                             const Sample *const *samples, size_t count);
/* Gzipped or not, from any tool. `comments` may be NULL. */
Profile *pprof_decode(GBytes *bytes, GStrv *comments, GError **error);
