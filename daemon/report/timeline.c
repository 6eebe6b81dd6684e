#include "report/timeline.h"

#include <stddef.h>

#include "base/text.h"
#include "base/units.h"
#include "base/when.h"
#include "format/quantity.h"
#include "profile/profile.h"
#include "profile/string_table.h"
#include "profile/table.h"

#define MAX_GROUPS 5
#define MIN_GROUP_WIDTH 6
#define BAR_WIDTH 20

typedef struct {
    int64_t start_ns, end_ns;
    int64_t gap_ns; /* between the steps that it was joined from */
    uint32_t first_cell;
    uint32_t end_cell;
} Step;

typedef struct {
    uint32_t step;
    StringId group;
    double value;
} Cell;

struct Timeline {
    GArray *steps;
    StringTable groups;
    Table cells;
};

Timeline *timeline_new(void)
{
    Timeline *timeline = g_new(Timeline, 1);
    timeline->steps = g_array_new(false, false, sizeof(Step));
    timeline->groups = string_table_make();
    timeline->cells = table_make(offsetof(Cell, value), sizeof(Cell));
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    if (!timeline)
        return;
    g_array_unref(timeline->steps);
    string_table_clear(&timeline->groups);
    table_clear(&timeline->cells);
    g_free(timeline);
}

void timeline_begin_step(Timeline *timeline, int64_t start_ns, int64_t duration_ns)
{
    uint32_t cell = timeline->cells.count;
    Step step = {start_ns, value_sum(start_ns, duration_ns), 0, cell, cell};
    g_array_append_val(timeline->steps, step);
}

static void add_to_last_step(Timeline *timeline, StringId group, double value)
{
    Cell key = {timeline->steps->len - 1, group, 0};
    uint32_t id = table_intern(&timeline->cells, &key);
    ((Cell *)table_at(&timeline->cells, id))->value += value;
    g_array_index(timeline->steps, Step, key.step).end_cell = timeline->cells.count;
}

void timeline_add(Timeline *timeline, const char *group, int64_t value)
{
    add_to_last_step(timeline, string_table_intern(&timeline->groups, group), (double)value);
}

void timeline_visit(const Timeline *timeline, TimelineVisitor visit, void *context)
{
    for (uint32_t i = 0; i < timeline->cells.count; i++) {
        const Cell *cell = table_at(&timeline->cells, i);
        visit(string_table_at(&timeline->groups, cell->group), cell->value, context);
    }
}

size_t timeline_bytes(const Timeline *timeline)
{
    return timeline->steps->len * sizeof(Step) + string_table_bytes(&timeline->groups) +
           table_bytes(&timeline->cells);
}

/* Only a step that comes after its neighbour joins it, so the time covered stays the same. */
void timeline_coarsen(Timeline *timeline)
{
    g_autoptr(GArray) steps = timeline->steps;
    g_auto(Table) cells = timeline->cells;
    timeline->steps = g_array_new(false, false, sizeof(Step));
    timeline->cells = table_make(offsetof(Cell, value), sizeof(Cell));
    Step *single = NULL;
    for (const Step *step = (Step *)steps->data; step < (Step *)steps->data + steps->len; step++) {
        bool joins = single && single->start_ns && single->end_ns <= step->end_ns &&
                     single->start_ns <= step->start_ns;
        if (!joins)
            timeline_begin_step(timeline, step->start_ns, 0);
        Step *last = &g_array_index(timeline->steps, Step, timeline->steps->len - 1);
        last->gap_ns += step->gap_ns + MAX(0, step->start_ns - last->end_ns);
        last->end_ns = step->end_ns;
        for (uint32_t i = step->first_cell; i < step->end_cell; i++) {
            const Cell *cell = table_at(&cells, i);
            add_to_last_step(timeline, cell->group, cell->value);
        }
        single = joins ? NULL : last;
    }
}

static int earlier_first(const void *a, const void *b)
{
    const Step *left = a, *right = b;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

static GArray *sorted_steps(const Timeline *timeline)
{
    GArray *steps = g_array_copy(timeline->steps);
    g_array_sort(steps, earlier_first);
    return steps;
}

static int64_t covered_ns(const Step *steps, size_t count)
{
    int64_t covered = 0, reached = 0;
    for (const Step *step = steps; step < steps + count; step++) {
        int64_t from = step->start_ns ? MAX(step->start_ns, reached) : 0;
        covered = value_sum(covered, MAX(0, step->end_ns - from - step->gap_ns));
        if (step->start_ns)
            reached = MAX(reached, step->end_ns);
    }
    return covered;
}

int64_t timeline_covered_ns(const Timeline *timeline)
{
    g_autoptr(GArray) steps = sorted_steps(timeline);
    return steps->len ? covered_ns((Step *)steps->data, steps->len) : 0;
}

/* The busiest groups have a column each; one more takes the rest. */
typedef struct {
    StringId groups[MAX_GROUPS];
    size_t count;
    bool has_rest;
} Columns;

static Columns choose_columns(const Timeline *timeline)
{
    size_t group_count = string_table_count(&timeline->groups);
    g_autofree double *totals = g_new0(double, group_count);
    for (uint32_t i = 0; i < timeline->cells.count; i++) {
        const Cell *cell = table_at(&timeline->cells, i);
        totals[cell->group] += cell->value;
    }
    Columns columns = {0};
    totals[0] = 0; /* the group without a name is only in the total */
    while (!columns.has_rest) {
        StringId busiest = 0;
        for (StringId group = 1; group < group_count; group++)
            if (totals[group] > totals[busiest])
                busiest = group;
        if (!busiest)
            break;
        columns.has_rest = columns.count == MAX_GROUPS;
        if (!columns.has_rest)
            columns.groups[columns.count++] = busiest;
        totals[busiest] = 0;
    }
    return columns;
}

typedef struct {
    int64_t start_ns, duration_ns;
    double total, cores[MAX_GROUPS + 1];
} Row;

static Row make_row(const Timeline *timeline, const Columns *columns, const Step *steps,
                    size_t count, const char *unit)
{
    Row row = {.start_ns = steps->start_ns, .duration_ns = covered_ns(steps, count)};
    double scale = rate_nanoseconds(unit) / (double)MAX(1, row.duration_ns);
    for (const Step *step = steps; step < steps + count; step++) {
        for (uint32_t i = step->first_cell; i < step->end_cell; i++) {
            const Cell *cell = table_at(&timeline->cells, i);
            size_t column = 0;
            while (column < columns->count && columns->groups[column] != cell->group)
                column++;
            row.cores[column] += cell->value * scale;
            row.total += cell->value * scale;
        }
    }
    return row;
}

/* A window that has only just opened, or that an exit cut short, has too few samples for a rate. */
static bool is_stub_after(const Step *step, const Step *previous)
{
    int64_t length = step->end_ns - step->start_ns;
    return length < NS_PER_S && length < (previous->end_ns - previous->start_ns) / 4 &&
           step->start_ns - previous->end_ns < NS_PER_S;
}

/* A row takes the steps that start within one slice of the span, so rows are of a length even where
 * older windows were merged, and a gap in the data is a gap in the times. */
static GArray *make_rows(const Timeline *timeline, const Columns *columns, const char *unit,
                         size_t max_rows)
{
    g_autoptr(GArray) sorted = sorted_steps(timeline);
    const Step *steps = (Step *)sorted->data;
    size_t first = 0, count = sorted->len;
    int64_t slice = 1;
    if (count > max_rows)
        slice = (steps[count - 1].start_ns - steps[0].start_ns) / (int64_t)max_rows + 1;

    GArray *rows = g_array_new(false, false, sizeof(Row));
    for (size_t end = 1; end <= count; end++) {
        if (end < count && (steps[end].start_ns - steps[first].start_ns < slice ||
                            is_stub_after(&steps[end], &steps[end - 1])))
            continue;
        Row row = make_row(timeline, columns, steps + first, end - first, unit);
        g_array_append_val(rows, row);
        first = end;
    }
    return rows;
}

static void write_titles(const Timeline *timeline, const Columns *columns, int *widths, FILE *out)
{
    for (size_t i = 0; i < columns->count + columns->has_rest; i++) {
        g_autofree char *name = text_printable(
            i < columns->count ? string_table_at(&timeline->groups, columns->groups[i]) : "(rest)");
        int length = text_columns(name);
        widths[i] = MAX(length, MIN_GROUP_WIDTH);
        fprintf(out, "  %*s%s", widths[i] - length, "", name);
    }
    fputc('\n', out);
}

void timeline_write(const Timeline *timeline, const char *title, const char *unit, size_t max_rows,
                    FILE *out)
{
    Columns columns = choose_columns(timeline);
    g_autoptr(GArray) rows = make_rows(timeline, &columns, unit, max_rows);
    double peak = 0;
    for (size_t i = 0; i < rows->len; i++)
        peak = MAX(peak, g_array_index(rows, Row, i).total);

    int widths[MAX_GROUPS + 1] = {0};
    for (size_t i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);
        g_autofree char *start = format_moment(row->start_ns);
        if (i == 0) {
            fprintf(out, "%-*s %9s %7s", text_columns(start), "START", "LENGTH", title);
            write_titles(timeline, &columns, widths, out);
        }
        fprintf(out, "%s %9s %7.3f", start, quantity_of_ns(row->duration_ns).text, row->total);
        for (size_t column = 0; column < columns.count + columns.has_rest; column++)
            fprintf(out, "  %*.3f", widths[column], row->cores[column]);
        int bar = (int)(percent(MAX(0, row->total), peak) * BAR_WIDTH / 100 + 0.5);
        for (int mark = 0; mark < bar; mark++)
            fputs(mark ? "#" : "  #", out);
        fputc('\n', out);
    }
}
