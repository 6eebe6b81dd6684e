/* The routes, and the state that they share. docs/api.md describes each. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "control/http.h"
#include "control/options.h"
#include "control/work.h"
#include "report/view.h"

/* Every route's context. */
typedef struct {
    ControlSources sources;
    const ControlOptions *options;
    int64_t started_ns; /* monotonic */

    /* Held while a copy of the open window is decoded, so that there is one at a time. */
    GMutex peek_lock;
    /* From a burst's start until its client has the profile. */
    atomic_bool has_burst;
} Backend;

extern const Route STATUS_ROUTE, METRICS_ROUTE, TARGETS_ROUTE, SELF_MEMORY_ROUTE;
extern const Route WINDOWS_ROUTE, PROFILE_ROUTE, DIFF_ROUTE;
extern const Route PAGE_ROUTE, HISTORY_ROUTE, TIMELINE_ROUTE;
extern const Route CAPTURE_ROUTE, GO_PPROF_ROUTE;

json_t *status_collect(Backend *backend);

/* answer.c: what the routes' answers have in common. */
#define VIEW_PARAMETERS                                                                            \
    "format type service where by reverse focus ignore rename max-nodes sort lines show-idle "     \
    "show-internals"

/* Unlike json_string, takes any bytes. */
json_t *json_text(const char *text);
/* The view that the parameters ask for, pprof by default. Sets the content type to match. Nothing
 * may be added to it before `work` has begun. */
View *answer_open_view(Request *request, const char *default_type, Work *work, GError **error);
/* The same, with the format, the type, the room and `for_diff` of `defaults`. */
View *answer_open_view_from(Request *request, ViewOptions defaults, GError **error);
/* Frees the view and ends the work before it waits for the client. */
bool answer_view(Request *request, const Backend *backend, View **view, Work *work, GError **error);

typedef enum {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDE_COUNT,
} Side;

typedef struct {
    View *views[SIDE_COUNT];
} Sides;

void sides_clear(Sides *sides);
/* As answer_view, for what changed between two views. */
bool answer_difference(Request *request, const Backend *backend, Sides *sides, Work *work,
                       GError **error);

/* For a route that answers with one profile. With format=raw it goes out whole, as pprof. */
typedef Profile *(*ProfileMaker)(Request *request, void *context, GError **error);
bool answer_profile(Request *request, const Backend *backend, const char *default_type,
                    ProfileMaker make, void *context, GError **error);
