/* The HTTP request that carries one profile, for either endpoint. Equal input gives equal bytes. */
#pragma once

#include "push/series.h"
#include "push/settings.h"

typedef struct {
    char *url;
    const char *content_type;
    GBytes *body;
} Request;

Request *request_new(const PushOptions *options, const Series *series, unsigned part,
                     GBytes *pprof);
/* A request without a profile, for which the server stores nothing. */
Request *request_new_empty(const PushOptions *options);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)
