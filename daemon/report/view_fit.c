/* Keeps a View within its memory, by asking for more and else by thinning. */
#include "base/units.h"
#include "profile/thin.h"
#include "report/view_private.h"

#define COMMAND_BYTES (512 * MIB)
/* For small buffers, and for what one stack adds before the next look. */
#define SPARE_BYTES (128 * KIB)

/* With room to thin it to half. */
static size_t gathering_bytes(const Footprint *kept)
{
    return (footprint_held_bytes(kept) + footprint_scratch_bytes(kept)) * 3 / 2;
}

/* A table takes less than a tree. */
static size_t tree_writing_bytes(const Footprint *kept)
{
    return footprint_held_bytes(kept) + call_tree_bytes(kept);
}

static size_t node_count(const Footprint *kept)
{
    return kept->nodes - 1 - kept->services;
}

/* The timeline is copied to coarsen it. */
static size_t other_bytes(const View *view)
{
    return SPARE_BYTES + lens_bytes(view->lens) + scope_filter_bytes(view->filter) +
           2 * timeline_bytes(view->timeline);
}

static size_t kept_size(const View *view, FootprintSize size_of)
{
    Footprint footprint = profile_footprint(view->kept);
    return size_of(&footprint);
}

/* A table that doubles makes a step, so an eighth stays free. */
static size_t needed_to_gather(const View *view)
{
    return (other_bytes(view) + kept_size(view, gathering_bytes)) / 7 * 8;
}

static void thin(View *view, FootprintSize size_of, size_t max_size)
{
    g_autoptr(Profile) whole = view->kept;
    view->kept = profile_thinned_by(whole, size_of, max_size);
    size_t column = view_value_column(view);
    for (ServiceId id = 0; id < profile_service_count(view->kept); id++)
        view_note_loss(view, view_service_name(view, id),
                       (Loss){.grain = profile_grain(view->kept, id, column).coarsest});
}

static size_t ask(View *view, size_t wanted)
{
    view->granted_bytes = view->room ? view->room(wanted, view->room_context) : COMMAND_BYTES;
    return view->granted_bytes;
}

bool view_fit_for_gathering(View *view)
{
    size_t needed = needed_to_gather(view);
    if (needed <= view->granted_bytes || view->is_overfull || needed <= ask(view, needed / 2 * 3))
        return false;

    for (size_t before = SIZE_MAX, now;
         (now = timeline_bytes(view->timeline)) > view->granted_bytes / 8 && now < before;
         before = now)
        timeline_coarsen(view->timeline);
    size_t left = view->granted_bytes - MIN(view->granted_bytes, other_bytes(view));
    thin(view, gathering_bytes, left / 2);
    view->is_overfull = view->room && needed_to_gather(view) > view->granted_bytes / 8 * 7;
    return true;
}

/* Thinning to more than half may take more than gathering had room for. */
static size_t thinning_bytes(const View *view)
{
    return kept_size(view, gathering_bytes) / 3 * 4;
}

void view_fit_for_writing(View *view)
{
    if (!view->unit || view->is_overfull)
        return;
    /* Whoever reads pprof works out the figures, so a cut would make them wrong. */
    bool is_too_long = view->format == FORMAT_PPROF && view->max_nodes &&
                       kept_size(view, node_count) > view->max_nodes;
    if (view->room) {
        FootprintSize size_of =
            view->format == FORMAT_PPROF ? footprint_work_bytes : tree_writing_bytes;
        size_t other = other_bytes(view),
               wanted = MAX(kept_size(view, size_of), thinning_bytes(view));
        size_t left = ask(view, other + wanted);
        left -= MIN(left, other);
        if (thinning_bytes(view) > left)
            thin(view, gathering_bytes, left / 2);
        if (kept_size(view, size_of) > left)
            thin(view, size_of, left);
        view->is_overfull = kept_size(view, size_of) > left;
    }
    if (is_too_long)
        thin(view, node_count, view->max_nodes);
}
