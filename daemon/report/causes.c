#include "report/causes.h"

#include <math.h>

#include "report/difference.h"
#include "report/origin.h"

#define MAX_CAUSES 10
/* Of the first cause's change. */
#define LEAST_CAUSE 0.05
/* Of the largest change that is left to explain. */
#define LEAST_CANDIDATE 0.25
/* Of the best merit. */
#define NEARLY_AS_GOOD 0.8
/* What lies beneath a cause is a detail of it, and counts this much against another cause. */
#define DETAIL_WEIGHT 0.5
/* That `main` has grown says little. */
#define LAUNCHER_WEIGHT 0.1

/* One function's part of the stacks that a pass looks at. */
typedef struct {
    int64_t values[DIFFERENCE_COLUMN_COUNT];
    double change;
    double depth_sum, weight;
    uint64_t last_stack;
    bool is_application;
} Tally;

typedef struct {
    const FunctionIndex *index;
    NoiseTest is_noise;
    const void *context;
    Provenance *provenances; /* for each frame */
    Tally *tallies;          /* for each function */
    bool *is_cause;
    uint32_t subject; /* whose callers are wanted */

    /* The current stack, without its scopes. */
    uint64_t stack;
    GArray *row_array;
    const uint32_t *rows;
    const FrameId *frames;
    size_t count;
    bool has_scripts;
} Search;

static void enter_stack(Search *search, const Sample *sample)
{
    function_index_locate(search->index, sample, search->row_array);
    search->stack++;
    search->rows = (const uint32_t *)search->row_array->data;
    search->count = search->row_array->len;
    search->frames = sample->frames + sample->frame_count - search->count;
    search->has_scripts = false;
    for (size_t i = 0; i < search->count; i++)
        search->has_scripts |= search->provenances[search->frames[i]].is_script;
}

static Origin origin_at(const Search *search, size_t i)
{
    return origin_in_stack(search->provenances[search->frames[i]], search->has_scripts);
}

static void tally_frame(Search *search, size_t i, const int64_t *values, double share, double depth)
{
    Tally *tally = &search->tallies[search->rows[i]];
    if (tally->last_stack == search->stack)
        return;
    tally->last_stack = search->stack;
    for (size_t column = 0; column < DIFFERENCE_COLUMN_COUNT; column++)
        tally->values[column] = value_sum(tally->values[column], values[column]);
    double change = difference_change(values);
    tally->change += share * change;
    tally->depth_sum += fabs(change) * depth;
    tally->weight += fabs(change);
    tally->is_application = origin_at(search, i) == ORIGIN_APPLICATION;
}

/* A library is as deep as the application's call of it. Its insides count as less deep than that,
 * and an engine's as less deep than the application. */
static void tally_unexplained(const Sample *sample, void *context)
{
    Search *search = context;
    enter_stack(search, sample);
    size_t first = search->count;
    while (first > 0 && !search->is_cause[search->rows[first - 1]])
        first--;

    /* How a library spends its time is no further cause, unless it calls the application back. */
    bool is_detail = first > 0;
    if (is_detail && origin_at(search, first - 1) != ORIGIN_APPLICATION)
        while (first < search->count && origin_at(search, first) != ORIGIN_APPLICATION)
            first++;

    double application = -1;
    bool is_in_library = false;
    for (size_t i = 0; i < search->count; i++) {
        Origin origin = origin_at(search, i);
        double depth = (double)i;
        if (origin == ORIGIN_APPLICATION)
            application = depth;
        else if (application >= 0)
            depth = application + (origin == ORIGIN_ENGINE ? -0.5 : is_in_library ? 0.5 : 1);
        if (origin != ORIGIN_ENGINE)
            is_in_library = origin != ORIGIN_APPLICATION;
        if (i >= first)
            tally_frame(search, i, sample->values, is_detail ? DETAIL_WEIGHT : 1, depth);
    }
}

static void tally_callers(const Sample *sample, void *context)
{
    Search *search = context;
    enter_stack(search, sample);
    size_t at = 0;
    while (at < search->count && search->rows[at] != search->subject)
        at++;
    for (size_t i = at; at < search->count && i-- > 0;)
        tally_frame(search, i, sample->values, 1, (double)i - (double)at);
}

static void pass(Search *search, SampleVisitor visit)
{
    memset(search->tallies, 0, search->index->function_count * sizeof(Tally));
    profile_visit_all(search->index->profile, visit, search);
}

static double depth_of(const Search *search, size_t row)
{
    return search->tallies[row].depth_sum / search->tallies[row].weight;
}

/* How much of a function's own real change no cause explains yet. */
static double unexplained(const Search *search, size_t row)
{
    const FunctionRow *function = &search->index->functions[row];
    const Tally *tally = &search->tallies[row];
    double whole = difference_change(function->total);
    if (whole * tally->change <= 0 || search->is_noise(function, tally->values, search->context) ||
        search->is_noise(function, function->total, search->context))
        return 0;
    return MIN(fabs(whole), fabs(tally->change));
}

/* Of two functions that changed by as much, the smaller is nearer to the cause. */
static double merit(const Search *search, size_t row, double change)
{
    const FunctionRow *function = &search->index->functions[row];
    const int64_t *total = function->total;
    return (search->provenances[function->frame].is_launcher ? LAUNCHER_WEIGHT : 1) * change *
           change /
           (fabs((double)total[DIFFERENCE_BEFORE]) + fabs((double)total[DIFFERENCE_AFTER]));
}

typedef struct {
    size_t row;
    double change; /* 0 if there is none */
} Choice;

static Choice choose_cause(Search *search, double least)
{
    size_t count = search->index->function_count;
    g_autofree double *changes = g_new(double, count);
    double largest = 0, best = 0;
    pass(search, tally_unexplained);
    for (size_t row = 0; row < count; row++) {
        changes[row] = unexplained(search, row);
        largest = MAX(largest, changes[row]);
    }
    least = MAX(least, LEAST_CANDIDATE * largest);
    for (size_t row = 0; row < count; row++)
        if (changes[row] > least)
            best = MAX(best, merit(search, row, changes[row]));

    Choice choice = {0};
    for (size_t row = 0; row < count; row++)
        if (changes[row] > least && merit(search, row, changes[row]) >= NEARLY_AS_GOOD * best &&
            (!choice.change || depth_of(search, row) > depth_of(search, choice.row)))
            choice = (Choice){row, changes[row]};
    return choice;
}

/* The application's named functions come before any other, and then the nearest. */
static int compare_callers(const void *a, const void *b, void *context)
{
    const Search *search = context;
    const size_t rows[] = {*(const size_t *)a, *(const size_t *)b};
    int ranks[2];
    for (size_t i = 0; i < 2; i++)
        ranks[i] = 2 * !search->tallies[rows[i]].is_application +
                   search->provenances[search->index->functions[rows[i]].frame].unnamed;
    double nearer = depth_of(search, rows[1]) - depth_of(search, rows[0]);
    return ranks[0] - ranks[1] ?: (nearer > 0) - (nearer < 0);
}

static Cause describe_cause(Search *search, size_t subject)
{
    const FunctionIndex *index = search->index;
    Cause cause = {.function = &index->functions[subject]};
    search->subject = (uint32_t)subject;
    pass(search, tally_callers);
    g_autoptr(GArray) callers = g_array_new(false, false, sizeof(size_t));
    for (size_t row = 0; row < index->function_count; row++)
        if (search->tallies[row].change / difference_change(cause.function->total) > 0.5)
            g_array_append_val(callers, row);
    g_array_sort_with_data(callers, compare_callers, search);

    /* Only those that go on outwards, since the row reads as a chain. */
    const size_t *rows = (const size_t *)callers->data;
    for (size_t i = 0; i < MIN(callers->len, CAUSE_CALLERS); i++)
        if (i == 0 ||
            (depth_of(search, rows[i]) < depth_of(search, rows[0]) &&
             search->tallies[rows[i]].is_application == search->tallies[rows[0]].is_application))
            cause.callers[cause.caller_count++] = index->functions[rows[i]].frame;
    return cause;
}

static int by_change(const void *a, const void *b)
{
    double left = ((const Choice *)a)->change, right = ((const Choice *)b)->change;
    return (right > left) - (right < left);
}

GArray *causes_find(const FunctionIndex *index, NoiseTest is_noise, const void *context)
{
    size_t frame_count = profile_frame_count(index->profile);
    g_autofree Provenance *provenances = g_new(Provenance, frame_count);
    for (FrameId id = 0; id < frame_count; id++) {
        Frame frame = profile_frame(index->profile, id);
        provenances[id] = frame_provenance(&frame);
    }
    g_autofree Tally *tallies = g_new(Tally, index->function_count + 1);
    g_autofree bool *is_cause = g_new0(bool, index->function_count);
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(uint32_t));
    Search search = {index, is_noise, context, provenances, tallies, is_cause, .row_array = rows};

    g_autoptr(GArray) choices = g_array_new(false, false, sizeof(Choice));
    for (double least = 0; choices->len < MAX_CAUSES;) {
        Choice choice = choose_cause(&search, least);
        if (!choice.change)
            break;
        is_cause[choice.row] = true;
        least = MAX(least, LEAST_CAUSE * choice.change);
        g_array_append_val(choices, choice);
    }
    g_array_sort(choices, by_change);

    GArray *causes = g_array_new(false, false, sizeof(Cause));
    for (size_t i = 0; i < choices->len; i++) {
        Cause cause = describe_cause(&search, g_array_index(choices, Choice, i).row);
        g_array_append_val(causes, cause);
    }
    return causes;
}
