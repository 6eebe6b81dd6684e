/* Finds the most stacks that fit, by trying draws on paper, and then makes the copy. */
#include "profile/thin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "profile/mover.h"
#include "profile/order.h"
#include "profile/thin_draw.h"

/* The search ends within this part of the best allowance. */
#define PRECISION 32

typedef struct {
    const Profile *profile;
    FootprintSize size_of;
    uint32_t *order;  /* the stacks in the tree's order, which keeps each service's together */
    uint32_t *starts; /* in `order`, for each service */
    uint32_t *ranks;  /* for each service, from 0 for the heaviest */
    uint8_t *roots;   /* for each stack, as in Draw */
    uint8_t *fates;
    uint64_t seed;
} Thinner;

static uint8_t root_kind(const Profile *profile, FrameId frame)
{
    const char *name = string_table_at(&profile->strings, frame_record(profile, frame)->function);
    if (*name != '[' || !name_is_root_marker(name))
        return 0;
    return g_str_equal(name, MARKER_TRUNCATED) ? 1 : g_str_equal(name, MARKER_INCOMPLETE) ? 2 : 3;
}

static void find_roots(Thinner *thinner)
{
    enum {
        AMONG_SCOPES = ROOT_KINDS
    };
    const Profile *profile = thinner->profile;
    g_autofree uint8_t *kinds = g_new(uint8_t, profile->tree.count);
    for (uint32_t i = 1; i < profile->tree.count; i++) {
        const TrieNode *node = &profile->tree.nodes[i];
        kinds[i] = node->parent ? kinds[node->parent] : AMONG_SCOPES;
        if (node->parent && kinds[i] == AMONG_SCOPES && !frame_record(profile, node->key)->is_label)
            kinds[i] = root_kind(profile, node->key);
        if (node->data)
            thinner->roots[node->data - 1] = kinds[i] % AMONG_SCOPES;
    }
}

typedef struct {
    double weight;
    ServiceId service;
} Ranked;

static int heaviest_first(const void *a, const void *b)
{
    const Ranked *left = a, *right = b;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->service < right->service ? -1 : 1;
}

static void rank_services(Thinner *thinner)
{
    const Profile *profile = thinner->profile;
    size_t count = profile->services->len, column = measure_at(profile, 0).leader;
    g_autofree Ranked *ranked = g_new(Ranked, count);
    for (ServiceId service = 0; service < count; service++)
        ranked[service] = (Ranked){service_weight(profile, service, column), service};
    qsort(ranked, count, sizeof(Ranked), heaviest_first);
    for (uint32_t rank = 0; rank < count; rank++)
        thinner->ranks[ranked[rank].service] = rank;
}

static uint64_t stir(uint64_t seed, uint64_t number)
{
    seed = (seed ^ number) * 0xd6e8feb86659fd93;
    return seed ^ seed >> 32;
}

static Thinner thinner_make(const Profile *profile, FootprintSize size_of)
{
    size_t stacks = profile->stack_nodes->len, services = profile->services->len;
    Thinner thinner = {
        .profile = profile,
        .size_of = size_of,
        .order = g_new(uint32_t, stacks),
        .starts = g_new(uint32_t, services),
        .ranks = g_new(uint32_t, services),
        .roots = g_new(uint8_t, stacks),
        .fates = g_new(uint8_t, stacks),
        .seed = stir(stir(stir(stacks, profile->tree.count), profile->info.start_ns),
                     profile->info.duration_ns),
    };
    find_roots(&thinner);
    profile_tree_order(profile, thinner.order, thinner.starts);
    rank_services(&thinner);
    /* A view may be thinned many times at one size and span, but not with the same values. */
    for (size_t column = 0; column < profile->columns->len; column++)
        for (uint32_t stack = 0; stack < stacks; stack++)
            thinner.seed = stir(thinner.seed, *stack_value(profile, column, stack));
    return thinner;
}

static void thinner_clear(Thinner *thinner)
{
    g_free(thinner->order);
    g_free(thinner->starts);
    g_free(thinner->ranks);
    g_free(thinner->roots);
    g_free(thinner->fates);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Thinner, thinner_clear)

/* An allowance is a number of stacks, dealt out to the services in turn. */
static size_t share_of(const Thinner *thinner, size_t allowance, ServiceId service)
{
    size_t services = thinner->profile->services->len;
    return allowance / services + (thinner->ranks[service] < allowance % services);
}

static Draw draw_service(const Thinner *thinner, ServiceId service, size_t first, size_t share)
{
    Draw draw = {
        .profile = thinner->profile,
        .measure = measure_at(thinner->profile, first),
        .stacks = thinner->order + thinner->starts[service],
        .roots = thinner->roots,
        .count = service_at(thinner->profile, service)->stacks->len,
        .fates = thinner->fates,
        .seed = stir(stir(thinner->seed, service), first),
    };
    draw_choose(&draw, MAX(1, share));
    return draw;
}

/* A copy on paper. */
typedef struct {
    const Profile *profile;
    Footprint footprint;
    bool *has_node, *has_frame, *has_string;
} Plan;

static void plan_text(Plan *plan, const char *text)
{
    plan->has_string[string_table_find(&plan->profile->strings, text)] = true;
}

static void plan_stack(Plan *plan, uint32_t stack)
{
    uint32_t node = stack_node(plan->profile, stack);
    if (plan->has_node[node])
        return;
    plan->has_node[node] = true;
    plan->footprint.stacks++;
    plan->footprint.listed += stack_listed(plan->profile, stack);
}

/* These three complete a plan that has its stacks. Each goes straight through an array, which is
 * several times as fast as following the links from each stack. */
static void plan_nodes(Plan *plan)
{
    const TrieNode *nodes = plan->profile->tree.nodes;
    bool *has_node = plan->has_node, *has_frame = plan->has_frame;
    size_t count = 0;
    for (uint32_t i = plan->profile->tree.count - 1; i > 0; i--) {
        if (!has_node[i] || !nodes[i].parent)
            continue;
        has_node[nodes[i].parent] = has_frame[nodes[i].key] = true;
        count++;
    }
    plan->footprint.nodes += count;
}

static void plan_frames(Plan *plan)
{
    bool *has = plan->has_string;
    for (FrameId id = 0; id < plan->profile->frames.count; id++) {
        if (!plan->has_frame[id])
            continue;
        const FrameRecord *frame = frame_record(plan->profile, id);
        has[frame->function] = has[frame->system_name] = has[frame->file] = true;
        has[frame->module] = has[frame->build_id] = true;
        plan->footprint.frames++;
    }
}

static void plan_strings(Plan *plan)
{
    const StringTable *strings = &plan->profile->strings;
    for (StringId id = 0; id < string_table_count(strings); id++) {
        if (!plan->has_string[id])
            continue;
        plan->footprint.strings++;
        plan->footprint.text_bytes += text_cost(strlen(string_table_at(strings, id)));
    }
}

/* The stack's first frame. */
static FrameId root_frame(const Profile *profile, uint32_t stack)
{
    const TrieNode *nodes = profile->tree.nodes;
    FrameId root = 0;
    for (uint32_t node = stack_node(profile, stack); nodes[node].parent; node = nodes[node].parent)
        if (!frame_record(profile, nodes[node].key)->is_label)
            root = nodes[node].key;
    return root;
}

static size_t bare_listing(const Service *service, bool has_marker)
{
    return stack_listing(1 + has_marker, 1 + service->label_count);
}

static void plan_total(Plan *plan, const Service *service, uint32_t stack, bool has_marker)
{
    plan->footprint.stacks++;
    plan->footprint.nodes += 1 + has_marker;
    plan->footprint.listed += bare_listing(service, has_marker);
    if (has_marker)
        plan->has_frame[root_frame(plan->profile, stack)] = true;
}

static void plan_service(Plan *plan, const Thinner *thinner, ServiceId id, size_t share)
{
    const Service *service = service_at(plan->profile, id);
    plan_text(plan, service->name);
    for (size_t i = 0; i < service->label_count; i++) {
        plan_text(plan, service->labels[i].key);
        plan_text(plan, service->labels[i].value);
    }
    for (size_t first = 0; first < plan->footprint.columns;) {
        Draw draw = draw_service(thinner, id, first, share);
        for (size_t i = 0; i < draw.count; i++) {
            if (draw_keeps(&draw, i) && share)
                plan_stack(plan, draw.stacks[i]);
            else if (draw_keeps(&draw, i))
                plan_total(plan, service, draw.stacks[i], thinner->roots[draw.stacks[i]]);
        }
        first = draw.measure.end;
    }
}

static size_t count_marks(const Profile *profile)
{
    return profile->tree.count + profile->frames.count + string_table_count(&profile->strings);
}

static size_t planned_size(const Thinner *thinner, size_t allowance, bool *marks)
{
    const Profile *profile = thinner->profile;
    Footprint all = profile_footprint(profile);
    memset(marks, false, count_marks(profile));
    Plan plan = {
        .profile = profile,
        .footprint = {all.columns, all.services, all.service_labels, .nodes = 1 + all.services},
        .has_node = marks,
        .has_frame = marks + all.nodes,
        .has_string = marks + all.nodes + all.frames,
    };
    plan.has_string[0] = true;
    if (allowance < all.services) {
        plan.footprint.frames++;
        plan.footprint.strings++;
        plan.footprint.text_bytes += text_cost(strlen(MARKER_NO_ROOM));
    }
    for (size_t i = 0; i < all.columns; i++) {
        plan_text(&plan, profile_column(profile, i)->type);
        plan_text(&plan, profile_column(profile, i)->unit);
    }
    for (ServiceId service = 0; service < all.services; service++)
        plan_service(&plan, thinner, service, share_of(thinner, allowance, service));
    plan_nodes(&plan);
    plan_frames(&plan);
    plan_strings(&plan);
    return thinner->size_of(&plan.footprint);
}

/* An allowance that has been tried, and by how much its size misses the aim. */
typedef struct {
    size_t allowance;
    double miss;
} Trial;

/* A trial takes a pass over the profile, and the size grows smoothly with the allowance. So this
 * interpolates between one that fits and one that does not, by the Illinois method: an end that
 * stays twice pulls the next guess towards itself. */
static size_t find_allowance(const Thinner *thinner, size_t max_size)
{
    const Profile *profile = thinner->profile;
    size_t all = 0;
    for (ServiceId service = 0; service < profile->services->len; service++)
        all = MAX(all, service_at(profile, service)->stacks->len);
    all *= profile->services->len;
    g_autofree bool *marks = g_new(bool, count_marks(profile));
    size_t size = planned_size(thinner, all, marks);
    if (size <= max_size)
        return all;

    double empty = (double)thinner->size_of(&(Footprint){0});
    double margin = MAX((double)max_size - empty, 0) / PRECISION / 4;
    double aim = (double)max_size - margin;
    Trial fits = {0, MAX(aim - empty, 1)}, too_many = {all, (double)size - aim}, *last = NULL;
    while (too_many.allowance - fits.allowance > MAX(1, fits.allowance / PRECISION)) {
        size_t gap = too_many.allowance - fits.allowance;
        size_t step = (size_t)((double)gap * fits.miss / (fits.miss + too_many.miss));
        size_t guess = fits.allowance + CLAMP(step, 1, gap - 1);
        size = planned_size(thinner, guess, marks);
        if (size <= max_size && (double)size >= aim - margin)
            return guess;
        Trial *moved = size <= max_size ? &fits : &too_many;
        if (moved == last)
            (moved == &fits ? &too_many : &fits)->miss /= 2;
        *moved = (Trial){guess, fabs((double)size - aim)};
        last = moved;
    }
    return fits.allowance;
}

typedef struct {
    const Thinner *thinner;
    Mover *mover;
    ServiceId service;
} Copying;

static void copy_stack(uint32_t stack, const int64_t *values, void *context)
{
    Copying *copying = context;
    const Profile *from = copying->mover->from;
    uint32_t node = mover_node(copying->mover, stack_node(from, stack));
    profile_add_at(copying->mover->into, copying->service, node, stack_listed(from, stack), values);
}

static void copy_total(uint32_t stack, const int64_t *values, void *context)
{
    Copying *copying = context;
    Mover *mover = copying->mover;
    const Service *service = service_at(mover->into, copying->service);
    bool has_marker = copying->thinner->roots[stack];
    uint32_t node = service->root;
    if (has_marker) {
        /* The total has all the causes in it. */
        Frame marker = profile_frame(mover->from, root_frame(mover->from, stack));
        marker.system_name = NULL;
        node = trie_child(&mover->into->tree, node, profile_intern_frame(mover->into, &marker));
    }
    Frame leaf = {.function = MARKER_NO_ROOM, .kind = FRAME_MARKER};
    node = trie_child(&mover->into->tree, node, profile_intern_frame(mover->into, &leaf));
    profile_add_at(mover->into, copying->service, node, bare_listing(service, has_marker), values);
}

static void copy_service(const Thinner *thinner, Mover *mover, ServiceId service, size_t share)
{
    size_t columns = thinner->profile->columns->len;
    Copying copying = {thinner, mover, mover_service(mover, service)};
    g_autofree double *grains = g_new0(double, columns);
    for (size_t first = 0; first < columns;) {
        Draw draw = draw_service(thinner, service, first, share);
        draw_settle(&draw, share ? copy_stack : copy_total, &copying, grains);
        first = draw.measure.end;
    }
    /* A stack that is drawn twice is as uncertain as if only the coarser draw had been made. */
    for (size_t column = 0; column < columns; column++) {
        double weight = service_weight(thinner->profile, service, column);
        double grain =
            share || profile_column(mover->from, column)->is_max ? grains[column] : weight;
        Uncertainty before = service_uncertainty(thinner->profile, service, column);
        Uncertainty after = {MAX(before.variance, grain * weight), MAX(before.coarsest, grain)};
        service_add_uncertainty(mover->into, copying.service, column, after);
    }
}

Profile *profile_thinned_mapping(const Profile *profile, FootprintSize size_of, size_t max_size,
                                 FrameId **new_ids)
{
    *new_ids = NULL;
    Footprint whole = profile_footprint(profile);
    if (size_of(&whole) <= max_size || !profile->stack_nodes->len || !profile->columns->len)
        return profile_copy(profile);

    g_auto(Thinner) thinner = thinner_make(profile, size_of);
    size_t allowance = find_allowance(&thinner, max_size);
    Profile *thinned = profile_new(profile_column(profile, 0), profile->columns->len);
    thinned->info = profile->info;
    g_auto(Mover) mover = mover_make(thinned, profile);
    for (ServiceId service = 0; service < profile->services->len; service++)
        copy_service(&thinner, &mover, service, share_of(&thinner, allowance, service));
    *new_ids = g_steal_pointer(&mover.frames);
    return thinned;
}

Profile *profile_thinned_by(const Profile *profile, FootprintSize size_of, size_t max_size)
{
    g_autofree FrameId *new_ids = NULL;
    return profile_thinned_mapping(profile, size_of, max_size, &new_ids);
}

Profile *profile_thinned_to(const Profile *profile, size_t work_bytes)
{
    return profile_thinned_by(profile, footprint_work_bytes, work_bytes);
}

size_t profile_share_of_work(const Profile *profile, double keep)
{
    double scalable = (double)(profile_work_bytes(profile) - PROFILE_LEAST_WORK_BYTES);
    return PROFILE_LEAST_WORK_BYTES + (size_t)(scalable * CLAMP(keep, 0, 1));
}

Profile *profile_thinned(const Profile *profile, double keep)
{
    return profile_thinned_to(profile, profile_share_of_work(profile, keep));
}
