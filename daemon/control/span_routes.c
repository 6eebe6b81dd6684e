/* The routes that give the history's stacks: as windows, as one profile, and as a difference. */
#include "base/error.h"
#include "control/span_walk.h"
#include "control/window_stream.h"

/* Each side of a difference fits itself, and its tree, into this part of the memory. Writing adds a
 * profile that holds both sides and is wider than they are, which takes the other half. */
#define DIFF_PARTS 4

static bool send_window(Walk *walk, StoredWindow *window, size_t index, size_t count)
{
    return window_stream_write(walk->request->out, window, index, count);
}

static bool answer_windows(Request *request, void *backend, GError **error)
{
    Walk walk = {request, backend, .take = send_window, .work = WORK_INIT};
    Span span;
    return walk_read_span(&walk, "", READ_QUICKLY, &span, error) && walk_span(&walk, &span, error);
}

typedef struct {
    const Span *spans; /* all that the request reads */
    size_t span_count;
    size_t parts; /* of the memory, of which a view gets one */
    View *view;   /* that the walk fills */
} Merge;

typedef struct {
    size_t largest, sum;
} Cost;

static bool add_cost(StoredWindow *window, G_GNUC_UNUSED size_t index, G_GNUC_UNUSED size_t count,
                     void *context)
{
    Cost *cost = context;
    size_t bytes = stored_read_bytes(window);
    cost->largest = MAX(cost->largest, bytes);
    cost->sum += bytes - MIN(bytes, PROFILE_LEAST_WORK_BYTES);
    return true;
}

/* Asks once for the largest window, since two views that each waited for more would wait forever.
 */
static bool begin_merging(Walk *walk, const Merge *merge)
{
    Cost cost = {walk->open_bytes, walk->open_bytes};
    for (size_t i = 0; i < merge->span_count; i++)
        history_visit_stored(&merge->spans[i], add_cost, &cost);
    return work_begin(&walk->work, walk->request, cost.largest,
                      merge->parts * (LEAST_VIEW_BYTES + cost.sum), WALK_PATIENCE_NS, &walk->error);
}

/* One window at a time. Reading ahead, as history_visit does, would take four times the memory. */
static bool merge_window(Walk *walk, StoredWindow *stored, G_GNUC_UNUSED size_t index,
                         G_GNUC_UNUSED size_t count)
{
    const Merge *merge = walk->context;
    if ((!walk->work.lease.bytes && !begin_merging(walk, merge)) ||
        !work_reserve(&walk->work, stored_read_bytes(stored), &walk->error))
        return false;
    g_autoptr(Profile) window = stored_load(stored);
    if (window)
        view_add(merge->view, window);
    return request_sleep(walk->request, 0) || fail(&walk->error, "the client is gone.");
}

static bool answer_merged(Request *request, void *backend, GError **error)
{
    Span span;
    Merge merge = {&span, 1, .parts = 1};
    Walk walk = {request, backend, .take = merge_window, .context = &merge, .work = WORK_INIT};
    merge.view = answer_open_view(request, NULL, &walk.work, error);
    bool answered = merge.view && walk_read_span(&walk, "", READ_QUICKLY, &span, error) &&
                    walk_span(&walk, &span, error) &&
                    answer_view(request, backend, &merge.view, &walk.work, error);
    view_free(merge.view);
    work_end(&walk.work);
    return answered;
}

static size_t room_for_side(size_t wanted, void *work)
{
    return work_room(DIFF_PARTS * wanted, work) / DIFF_PARTS;
}

static bool open_sides(Walk *walk, Span *spans, Sides *sides, GError **error)
{
    Request *request = walk->request;
    if (!request_get(request, "before-since") && !request_get(request, "before-until"))
        return fail_as(error, ERROR_USAGE,
                       "give the span to compare with, as before-since and before-until.");
    ViewOptions defaults = {
        .format = FORMAT_TOP, .room = room_for_side, .room_context = &walk->work, .for_diff = true};
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (!(sides->views[side] = answer_open_view_from(request, defaults, error)) ||
            !walk_read_span(walk, side == SIDE_BEFORE ? "before-" : "", READ_QUICKLY, &spans[side],
                            error))
            return false;
    }
    return true;
}

/* Only the first walk can take the open window, so the span that ends last goes first. */
static bool merge_sides(Walk *walk, const Span *spans, const Sides *sides, GError **error)
{
    Merge merge = {spans, SIDE_COUNT, .parts = DIFF_PARTS};
    walk->context = &merge;
    Side side = spans[SIDE_BEFORE].until_ns > spans[SIDE_AFTER].until_ns ? SIDE_BEFORE : SIDE_AFTER;
    bool merged = true;
    for (size_t i = 0; i < SIDE_COUNT && merged; i++, side = (side + 1) % SIDE_COUNT) {
        merge.view = sides->views[side];
        if (!(merged = walk_span(walk, &spans[side], error)))
            g_prefix_error(error, "%s: ", side == SIDE_BEFORE ? "before" : "after");
    }
    walk->context = NULL;
    return merged;
}

static bool answer_compared(Request *request, void *backend, GError **error)
{
    Walk walk = {request, backend, .take = merge_window, .work = WORK_INIT};
    Span spans[SIDE_COUNT] = {0};
    Sides sides = {0};
    bool answered = open_sides(&walk, spans, &sides, error) &&
                    merge_sides(&walk, spans, &sides, error) &&
                    answer_difference(request, backend, &sides, &walk.work, error);
    sides_clear(&sides);
    work_end(&walk.work);
    return answered;
}

const Route WINDOWS_ROUTE = {"/v1/windows", HTTP_BINARY, "since until full", answer_windows};
const Route PROFILE_ROUTE = {"/v1/profile", HTTP_BINARY, "since until full " VIEW_PARAMETERS,
                             answer_merged};
const Route DIFF_ROUTE = {"/v1/diff", HTTP_TEXT,
                          "before-since before-until since until full " VIEW_PARAMETERS,
                          answer_compared};
