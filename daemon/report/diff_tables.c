#include "report/diff_tables.h"

#include <math.h>
#include <string.h>

#include "report/causes.h"
#include "report/waits/wait_rows.h"

/* A row: a scope, a function or a place of waits. */
typedef struct {
    const char *scope;
    const int64_t *self, *total;
    const FunctionRow *function;
    const Cause *cause;
    const WaitRow *wait;
} Change;

typedef struct {
    const Comparison *diff;
    const Profile *both;
    const WaitRows *waits;
    int64_t whole[DIFFERENCE_COLUMN_COUNT];
    Output output;
} Tables;

typedef struct {
    const char *key, *what, *title;
    bool by_self;
    const char *other_title; /* of a column with the change in the other of self and total */
} Layout;

static const Layout SCOPES = {"scopes", "scopes", "SCOPE", false, NULL};
static const Layout CAUSES = {"rows", "functions", "FUNCTION < CALLERS", false, "SELF"};
static const Layout BY_TOTAL = {"rows", "functions", "FUNCTION", false, "SELF"};
static const Layout BY_SELF = {"rows", "functions", "FUNCTION", true, "W/ CALLEES"};
static const Layout WAITS = {"rows", "places", "WAIT < CALLERS", false, NULL};

static const int64_t *values_of(const Change *change, bool self)
{
    return self ? change->self : change->total;
}

static bool is_noise(const Tables *tables, const Change *change, bool self)
{
    const char *name = change->function ? change->function->name : change->wait ? "" : NULL;
    return comparison_is_noise(tables->diff, change->scope, name, values_of(change, self));
}

static int compare_changes(const Change *left, const Change *right, double order)
{
    if (order == 0)
        order = difference_change(right->total) - difference_change(left->total);
    return (order > 0) - (order < 0)
               ?: left->function ? strcmp(left->function->name, right->function->name)
                                 : strcmp(left->scope, right->scope);
}

static int by_size_of_change(const void *a, const void *b, void *layout)
{
    bool self = ((const Layout *)layout)->by_self;
    return compare_changes(a, b,
                           fabs(difference_change(values_of(b, self))) -
                               fabs(difference_change(values_of(a, self))));
}

static int by_growth(const void *a, const void *b, void *layout)
{
    bool self = ((const Layout *)layout)->by_self;
    return compare_changes(
        a, b, difference_change(values_of(b, self)) - difference_change(values_of(a, self)));
}

static void drop_faint_rows(const Tables *tables, GArray *changes, bool self)
{
    if (tables->output.has_faint_rows || !changes->len)
        return;
    Change *rows = (Change *)changes->data;
    double tiny = TINY_SHARE * fabs(difference_change(values_of(rows, self)));
    size_t kept = 0, faint = 0;
    for (size_t i = 0; i < changes->len; i++) {
        double size = fabs(difference_change(values_of(&rows[i], self)));
        if ((size > tiny && !is_noise(tables, &rows[i], self)) || (size && faint++ < FAINT_ROWS))
            rows[kept++] = rows[i];
    }
    g_array_set_size(changes, kept);
}

/* Keeps the largest changes either way. Returns how many rows went. */
static size_t choose_rows(const Tables *tables, GArray *changes, const Layout *layout, size_t limit)
{
    size_t count = changes->len;
    g_array_sort_with_data(changes, by_size_of_change, (void *)layout);
    if (layout != &SCOPES)
        drop_faint_rows(tables, changes, layout->by_self);
    g_array_set_size(changes, MIN(changes->len, limit));
    if (layout != &WAITS)
        g_array_sort_with_data(changes, by_growth, (void *)layout);
    return count - changes->len;
}

static Quantity amount(const Comparison *diff, double value)
{
    if (!diff->per_core)
        return quantity_rounded(value, diff->unit);
    Quantity cores;
    snprintf(cores.text, sizeof(cores.text), "%.3f", value / diff->per_core);
    return cores;
}

static void write_growth(const Tables *tables, const Change *row, bool self)
{
    double change = difference_change(values_of(row, self));
    g_autofree char *text =
        g_strconcat(change > 0 ? "+" : "", amount(tables->diff, change).text, NULL);
    fprintf(tables->output.out, "%11s%c", text,
            change != 0 && is_noise(tables, row, self) ? '~' : ' ');
}

static char *name_of(const Tables *tables, const Change *change)
{
    if (change->wait)
        return wait_row_site(tables->waits, change->wait);
    if (!change->function)
        return g_strdup(*change->scope ? change->scope : "all");
    FrameId chain[1 + CAUSE_CALLERS] = {change->function->frame};
    size_t callers = change->cause ? change->cause->caller_count : 0;
    for (size_t i = 0; i < callers; i++)
        chain[1 + i] = change->cause->callers[i];
    return name_chain(tables->both, chain, 1 + callers);
}

static void write_text_row(const Tables *tables, const Change *change, const Layout *layout,
                           int width)
{
    FILE *out = tables->output.out;
    const int64_t *values = values_of(change, layout->by_self);
    write_growth(tables, change, layout->by_self);
    for (int side = DIFFERENCE_BEFORE; side >= DIFFERENCE_AFTER; side--)
        fprintf(out, "%11s %7.2f%%", amount(tables->diff, (double)values[side]).text,
                percent((double)values[side], (double)tables->whole[side]));
    if (layout->other_title)
        write_growth(tables, change, !layout->by_self);
    fputs("  ", out);
    if (change->wait)
        fprintf(out, "%-7s  ", WAIT_KIND_NAMES[change->wait->kind]);
    write_scope(change->scope, width, out);
    g_autofree char *name = name_of(tables, change);
    write_name(name, false, out);
    fputc('\n', out);
}

static void add_values_json(const Tables *tables, const Change *change, bool self, json_t *object)
{
    static const char *const KEYS[][4] = {
        {"before", "after", "change", "noise"},
        {"self_before", "self_after", "self_change", "self_noise"}};
    const int64_t *values = values_of(change, self);
    int64_t before = values[DIFFERENCE_BEFORE], after = values[DIFFERENCE_AFTER];
    json_object_update_new(object, json_pack("{sI sI sI sb}", KEYS[self][0], (json_int_t)before,
                                             KEYS[self][1], (json_int_t)after, KEYS[self][2],
                                             (json_int_t)value_sum(after, -MAX(before, -INT64_MAX)),
                                             KEYS[self][3], is_noise(tables, change, self)));
}

static void write_json_row(Tables *tables, const Change *change)
{
    json_t *names = change->wait       ? wait_row_json(tables->waits, change->wait)
                    : change->function ? function_json(tables->both, change->function->frame)
                                       : json_object();
    if (change->cause)
        json_object_set_new(
            names, "callers",
            names_json(tables->both, change->cause->callers, change->cause->caller_count));
    json_t *values = json_object();
    add_values_json(tables, change, false, values);
    if (change->function)
        add_values_json(tables, change, true, values);
    output_json_row(&tables->output, names, change->scope, values);
}

static void write_titles(const Layout *layout, int width, FILE *out)
{
    fprintf(out, "%11s %11s %8s%11s %8s", "CHANGE", "BEFORE", "SHARE", "AFTER", "SHARE");
    if (layout->other_title)
        fprintf(out, "%11s ", layout->other_title);
    fputs(layout == &WAITS ? "  FOR      " : "  ", out);
    write_scope(NULL, width, out);
    fprintf(out, "%s\n", layout->title);
}

static void write_table(Tables *tables, const GArray *changes, const Layout *layout, size_t left)
{
    Output *output = &tables->output;
    const Change *rows = (const Change *)changes->data;
    int width = 0;
    for (size_t i = 0; i < changes->len && layout != &SCOPES; i++)
        width = scope_column_width(width, rows[i].scope);
    if (!output->is_json && !changes->len)
        return;
    if (!output->is_json && output->table)
        fputc('\n', output->out);
    output_begin_table(output, layout->key);
    if (!output->is_json)
        write_titles(layout, width, output->out);
    for (size_t i = 0; i < changes->len; i++) {
        if (output->is_json)
            write_json_row(tables, &rows[i]);
        else
            write_text_row(tables, &rows[i], layout, width);
    }
    output_end_table(output, left, layout->what);
}

static void write_largest(Tables *tables, GArray *changes, const Layout *layout, size_t limit)
{
    write_table(tables, changes, layout, choose_rows(tables, changes, layout, limit));
}

static GArray *changes_new(void)
{
    return g_array_new(false, false, sizeof(Change));
}

static void write_scopes(Tables *tables, const FunctionIndex *index)
{
    g_autoptr(GArray) changes = changes_new();
    for (const ScopeRow *row = index->scopes; row < index->scopes + index->scope_count; row++) {
        Change change = {row->name, row->total, row->total, NULL, NULL, NULL};
        g_array_append_val(changes, change);
    }
    write_largest(tables, changes, &SCOPES, tables->output.max_rows / 3 + 1);
}

static Change function_change(const FunctionIndex *index, const FunctionRow *row)
{
    return (Change){index->scopes[row->scope].name, row->self, row->total, .function = row};
}

/* All but those of the causes. */
static GArray *function_changes(const FunctionIndex *index, const GArray *causes)
{
    GArray *changes = changes_new();
    for (size_t i = 0; i < index->function_count; i++) {
        bool is_cause = false;
        for (size_t j = 0; causes && j < causes->len; j++)
            is_cause |= g_array_index(causes, Cause, j).function == &index->functions[i];
        Change change = function_change(index, &index->functions[i]);
        if (!is_cause)
            g_array_append_val(changes, change);
    }
    return changes;
}

typedef struct {
    const Comparison *diff;
    const FunctionIndex *index;
} Judge;

static bool function_is_noise(const FunctionRow *function, const int64_t *values,
                              const void *context)
{
    const Judge *judge = context;
    return comparison_is_noise(judge->diff, judge->index->scopes[function->scope].name,
                               function->name, values);
}

/* The causes, and then the other functions whose own time has changed: in JSON, as one list. */
static void write_explained(Tables *tables, const FunctionIndex *index, Report *report)
{
    Output *output = &tables->output;
    g_autoptr(GArray) causes = causes_find(index, function_is_noise, &(Judge){tables->diff, index});
    g_array_set_size(causes, MIN(causes->len, output->max_rows));
    g_autoptr(GArray) leading = changes_new(), others = function_changes(index, causes);
    for (size_t i = 0; i < causes->len; i++) {
        const Cause *cause = &g_array_index(causes, Cause, i);
        Change change = function_change(index, cause->function);
        change.cause = cause;
        g_array_append_val(leading, change);
    }
    size_t left = choose_rows(tables, others, &BY_SELF, output->max_rows - causes->len);
    report_add(report->notes,
               causes->len
                   ? "The functions that explain the change come first, with their callees. "
                     "The last table has the own time of others."
                   : "Nothing of note: no function has changed by more than the noise.");

    output_begin(output, report);
    if (output->is_json)
        g_array_append_vals(leading, others->data, others->len);
    write_table(tables, leading, &CAUSES, output->is_json || !others->len ? left : 0);
    write_scopes(tables, index);
    if (!output->is_json)
        write_table(tables, others, &BY_SELF, left);
}

static void write_sorted(Tables *tables, const FunctionIndex *index, const Report *report)
{
    output_begin(&tables->output, report);
    write_scopes(tables, index);
    g_autoptr(GArray) changes = function_changes(index, NULL);
    write_largest(tables, changes, tables->diff->after->order == ORDER_SELF ? &BY_SELF : &BY_TOTAL,
                  tables->output.max_rows);
}

static void write_waits(Tables *tables, const FunctionIndex *index, const Report *report)
{
    g_auto(WaitRows) waits = wait_rows_make(tables->both);
    g_autoptr(GStringChunk) scopes = g_string_chunk_new(256);
    g_autoptr(GArray) changes = changes_new();
    for (size_t i = 0; i < waits.rows->len; i++) {
        const WaitRow *row = &g_array_index(waits.rows, WaitRow, i);
        g_autofree char *scope = wait_row_scope(&waits, row);
        Change change = {g_string_chunk_insert_const(scopes, scope), row->values, row->values,
                         .wait = row};
        g_array_append_val(changes, change);
    }
    tables->waits = &waits;
    output_begin(&tables->output, report);
    write_largest(tables, changes, &WAITS, tables->output.max_rows);
    tables->waits = NULL;
    write_scopes(tables, index);
}

void diff_tables_write(const Comparison *diff, const Profile *both, Report *report, FILE *out)
{
    Tables tables = {diff, both, .output = view_output(diff->after, diff->unit, out)};
    g_auto(FunctionIndex) index = function_index_make(both);
    for (size_t i = 0; i < index.scope_count; i++)
        for (size_t column = 0; column < DIFFERENCE_COLUMN_COUNT; column++)
            tables.whole[column] = value_sum(tables.whole[column], index.scopes[i].total[column]);
    report->total = tables.whole[DIFFERENCE_AFTER];

    if (view_kind(diff->after)->table == TABLE_OF_WAITS)
        write_waits(&tables, &index, report);
    else if (diff->after->order == ORDER_DEFAULT)
        write_explained(&tables, &index, report);
    else
        write_sorted(&tables, &index, report);
    output_end(&tables.output);
}
