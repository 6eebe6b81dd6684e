/* pprof in and out. What pprof_encode writes, pprof_decode reads back whole: services, labels,
 * frames, columns and info. Equal profiles, built in the same order, give equal bytes. */
#pragma once

#include "profile/profile.h"

/* The sample label that names the service. */
#define PPROF_SERVICE_LABEL "service_name"

typedef struct {
    /* Lines for pprof's comment field, NULL-terminated; or NULL. */
    const char *const *comments;
    /* For a server: service name and labels travel beside the profile, so leave them out. */
    bool omit_service_labels;
} PprofOptions;

/* Not compressed. `options` may be NULL. */
GBytes *pprof_encode(const Profile *profile, const PprofOptions *options);
/* Gzipped or not, from any tool. `comments` may be NULL. */
Profile *pprof_decode(GBytes *bytes, GStrv *comments, GError **error);
