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

/* For a server: one pprof after another, each of some samples with no service. Its tables are made
 * once, so that each takes time only for the frames that it has. Not thread-safe. */
typedef struct PprofEncoder PprofEncoder;

/* The samples have their FrameIds and their scopes' strings from `frames`. */
PprofEncoder *pprof_encoder_new(const Profile *frames);
void pprof_encoder_free(PprofEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PprofEncoder, pprof_encoder_free)
/* `heading` gives the columns and the info, and must last until the end. */
void pprof_encoder_begin(PprofEncoder *encoder, const Profile *heading);
void pprof_encoder_add(PprofEncoder *encoder, const Sample *sample);
GBytes *pprof_encoder_end(PprofEncoder *encoder);

/* Gzipped or not, from any tool. `comments` may be NULL. */
Profile *pprof_decode(GBytes *bytes, GStrv *comments, GError **error);
