/* A file's age is the time recorded after it. So a wrong clock cannot make the whole history look
 * old, and the last day before a long shutdown keeps its detail.
 *
 * When room is short, the file to shrink is the one with the highest burden: its bytes for each
 * second that it covers, times its age. Each doubling of age thus comes to hold about as many bytes
 * as any other, and a file is rewritten less often as it grows older and smaller. */
#include "history/plan.h"

#include "base/units.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define WEEK_NS (7 * DAY_NS)

/* Long enough for the names to be a small part of a file, and short enough to fit in memory. */
#define STRIPPED_SPAN_NS (3 * MINUTE_NS)
/* Files that start within one such span of the clock may become one. Each divides the next. */
static const int64_t SPANS_NS[] = {MINUTE_NS, STRIPPED_SPAN_NS, 15 * MINUTE_NS, HOUR_NS,
                                   4 * HOUR_NS};

static const struct {
    int64_t age_ns, span_ns;
} MERGES_BY_AGE[] = {{WEEK_NS, 4 * HOUR_NS}, {DAY_NS, 15 * MINUTE_NS}, {HOUR_NS, MINUTE_NS}};

/* Factors of the burden. They go by age and not by what a file has lost already, which keeps
 * neighbours equally thin: the thinnest part of a span sets the error of the whole. */
#define RECENT (1.0 / 8)
#define RECENT_STACKS_NS DAY_NS
#define RECENT_LINES_NS (15 * MINUTE_NS)
#define PAST_A_WEEK 8
/* Windows that would be stripped soon after their merge by age are spared that merge. */
#define AS_CAPTURED 2

/* Below this a file is mostly names, so that merging gains more than thinning. */
#define SMALL_BYTES (16 * KIB)

static int64_t duration_of(const Window *window)
{
    return MIN(window->name.end_ns - window->name.start_ns, DAY_NS);
}

static int64_t recorded_ns(History *history, guint position, guint count)
{
    int64_t total = 0;
    for (guint i = position; i < position + count; i++)
        total += duration_of(index_at(history, i));
    return total;
}

static bool may_rewrite(History *history, guint position)
{
    const Window *window = index_at(history, position);
    return !window->unwritten && !window->notes && !window->has_notes_file;
}

static bool is_small(const Window *window)
{
    return window->size <= SMALL_BYTES || window->is_thinnest;
}

typedef struct {
    int64_t span_ns;
    bool only_small;
} Grouping;

/* The numbers must leave no gap, because the merged file's name claims all between its ends. The
 * newest window is never merged. */
static bool joins_next(History *history, guint position, Grouping by)
{
    if (position + 2 >= history->windows->len || !may_rewrite(history, position) ||
        !may_rewrite(history, position + 1))
        return false;
    const Window *window = index_at(history, position), *next = index_at(history, position + 1);
    return !window->is_full && next->name.first == window->name.last + 1 &&
           (!by.only_small || (is_small(window) && is_small(next))) &&
           next->name.start_ns / by.span_ns == window->name.start_ns / by.span_ns;
}

static Plan group_around(History *history, Step step, guint position, Grouping by)
{
    guint first = position, last = position;
    while (first > 0 && joins_next(history, first - 1, by))
        first--;
    while (joins_next(history, last, by))
        last++;
    return (Plan){step, first, last - first + 1};
}

/* The oldest group that has at least `age_ns` recorded after it. */
static Plan find_merge(History *history, int64_t age_ns, int64_t span_ns)
{
    int64_t after_ns = recorded_ns(history, 0, history->windows->len);
    for (guint i = 0; i < history->windows->len;) {
        Plan group = group_around(history, STEP_MERGE, i, (Grouping){.span_ns = span_ns});
        after_ns -= recorded_ns(history, i, group.count);
        if (after_ns < age_ns)
            break;
        bool is_raw = age_ns && index_at(history, i)->name.level == LEVEL_CAPTURED;
        if (group.count > 1 || (is_raw && may_rewrite(history, i)))
            return group;
        i += group.count;
    }
    return (Plan){.step = STEP_NONE};
}

/* The mildest step that is left for one file. */
static Plan next_step(History *history, guint position, int64_t age_ns)
{
    const Window *window = index_at(history, position);
    Grouping near = {.span_ns = STRIPPED_SPAN_NS};
    Plan group = group_around(history, STEP_STRIP, position, near);
    if (group.count > 1 || window->name.level < LEVEL_STRIPPED)
        return group;

    for (size_t i = 0; i < G_N_ELEMENTS(SPANS_NS) && is_small(window); i++) {
        group = group_around(history, STEP_STRIP, position, (Grouping){SPANS_NS[i], true});
        if (group.count > 1)
            return group;
    }
    if (window->size > BLOCK_BYTES && !window->is_thinnest)
        return (Plan){STEP_THIN, position, 1};
    return (Plan){position == 0 && age_ns >= WEEK_NS ? STEP_DELETE : STEP_NONE, position, 1};
}

static double burden_of(const Window *window, int64_t age_ns)
{
    int64_t middle_ns = age_ns + duration_of(window) / 2;
    return (double)window_disk_bytes(window) / MAX(duration_of(window), NS_PER_S) * middle_ns *
           (age_ns >= WEEK_NS ? PAST_A_WEEK : 1) *
           (window->name.level == LEVEL_CAPTURED ? AS_CAPTURED : 1);
}

static Plan plan_for_room(History *history)
{
    Plan best = {.step = STEP_NONE};
    double highest = -1;
    int64_t age_ns = recorded_ns(history, 0, history->windows->len);
    for (guint i = 0; i < history->windows->len; i++) {
        const Window *window = index_at(history, i);
        age_ns -= duration_of(window);
        double burden = burden_of(window, age_ns);
        if (burden <= highest || !may_rewrite(history, i))
            continue;
        Plan plan = next_step(history, i, age_ns);
        if (age_ns < (plan.step == STEP_THIN ? RECENT_STACKS_NS : RECENT_LINES_NS))
            burden *= RECENT;
        if (plan.step && burden > highest) {
            best = plan;
            highest = burden;
        }
    }
    return best;
}

Plan plan_choose(History *history, uint64_t room)
{
    Plan plan = {.step = STEP_NONE};
    for (size_t i = 0; i < G_N_ELEMENTS(MERGES_BY_AGE) && !plan.step; i++)
        plan = find_merge(history, MERGES_BY_AGE[i].age_ns, MERGES_BY_AGE[i].span_ns);
    if (!plan.step && index_disk_bytes(history) > room)
        plan = plan_for_room(history);

    bool has_too_many = history->windows->len > index_max_windows();
    for (size_t i = 0; has_too_many && i < G_N_ELEMENTS(SPANS_NS) && !plan.step; i++)
        plan = find_merge(history, 0, SPANS_NS[i]);
    return plan;
}
