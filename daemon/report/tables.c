#include "report/tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/quantity.h"

#define MAX_SCOPE_WIDTH 32
#define SCOPE_TITLE "SCOPE"

void write_name(const char *name, bool is_kernel, FILE *out)
{
    g_autofree char *printable = text_printable(name);
    fprintf(out, "%s%s", printable, is_kernel ? KERNEL_SUFFIX : "");
}

int scope_column_width(int width, const char *scope)
{
    if (!*scope)
        return width;
    int length = CLAMP(text_columns(scope), (int)strlen(SCOPE_TITLE), MAX_SCOPE_WIDTH);
    return MAX(width, length);
}

void write_scope(const char *scope, int width, FILE *out)
{
    if (width == 0)
        return;
    write_name(scope ? scope : SCOPE_TITLE, false, out);
    int length = text_columns(scope ? scope : SCOPE_TITLE);
    fprintf(out, "%*s", MAX(0, width - length) + 2, "");
}

void write_rows_left(size_t count, size_t shown, const char *what, FILE *out)
{
    if (count > shown)
        fprintf(out, "... and %zu more %s. --max-nodes sets the number of rows.\n", count - shown,
                what);
}

static void write_value(int64_t value, double whole, const char *unit, FILE *out)
{
    fprintf(out, "%11s %7.2f%%", quantity_rounded((double)value, unit).text,
            percent((double)value, whole));
}

static int larger_first(int64_t left, int64_t right)
{
    double difference = fabs((double)right) - fabs((double)left);
    return (difference > 0) - (difference < 0);
}

static int compare_scopes(const void *a, const void *b)
{
    const ScopeRow *left = a, *right = b;
    int order = larger_first(left->total[0], right->total[0]);
    return order ? order : strcmp(left->name, right->name);
}

static void write_scopes(const FunctionIndex *index, double whole, const char *unit,
                         size_t max_rows, FILE *out)
{
    g_autofree ScopeRow *rows = g_memdup2(index->scopes, index->scope_count * sizeof(ScopeRow));
    qsort(rows, index->scope_count, sizeof(ScopeRow), compare_scopes);
    fprintf(out, "%11s %8s  %s\n", "TOTAL", "TOTAL%", SCOPE_TITLE);
    for (size_t i = 0; i < MIN(index->scope_count, max_rows); i++) {
        write_value(rows[i].total[0], whole, unit, out);
        fputs("  ", out);
        write_name(rows[i].name, false, out);
        fputc('\n', out);
    }
    write_rows_left(index->scope_count, max_rows, "scopes", out);
    fputc('\n', out);
}

static int compare_functions(const void *a, const void *b)
{
    const FunctionRow *left = *(FunctionRow *const *)a, *right = *(FunctionRow *const *)b;
    int order = larger_first(left->self[0], right->self[0]);
    if (!order)
        order = larger_first(left->total[0], right->total[0]);
    if (!order)
        order = strcmp(left->name, right->name);
    return order ? order : (left > right) - (left < right);
}

/* Sorts a few rows at a time; most are turned away by one look at the last that stayed. */
static GPtrArray *first_functions(const FunctionIndex *index, size_t count)
{
    GPtrArray *rows = g_ptr_array_new();
    const FunctionRow *last = NULL;
    for (size_t i = 0; i < index->function_count; i++) {
        const FunctionRow *row = &index->functions[i];
        if (!last || compare_functions(&row, &last) < 0)
            g_ptr_array_add(rows, (void *)row);
        if (rows->len == 2 * count) {
            g_ptr_array_sort(rows, compare_functions);
            g_ptr_array_set_size(rows, (int)count);
            last = rows->pdata[count - 1];
        }
    }
    g_ptr_array_sort(rows, compare_functions);
    return rows;
}

void function_table_write(FunctionIndex index, const char *unit, size_t max_rows, FILE *out)
{
    double whole = 0;
    for (size_t i = 0; i < index.scope_count; i++)
        whole += (double)index.scopes[i].total[0];

    g_autoptr(GPtrArray) rows = first_functions(&index, max_rows);
    size_t shown = MIN(rows->len, max_rows);
    int width = 0;
    for (size_t i = 0; i < shown; i++)
        width =
            scope_column_width(width, index.scopes[((FunctionRow *)rows->pdata[i])->scope].name);

    if (width)
        write_scopes(&index, whole, unit, max_rows / 3 + 1, out);
    fprintf(out, "%11s %8s%11s %8s  ", "SELF", "SELF%", "TOTAL", "TOTAL%");
    write_scope(NULL, width, out);
    fputs("FUNCTION\n", out);
    for (size_t i = 0; i < shown; i++) {
        const FunctionRow *row = rows->pdata[i];
        write_value(row->self[0], whole, unit, out);
        write_value(row->total[0], whole, unit, out);
        fputs("  ", out);
        write_scope(index.scopes[row->scope].name, width, out);
        write_name(row->name, row->is_kernel, out);
        fputc('\n', out);
    }
    write_rows_left(index.function_count, shown, "functions", out);
}

/* Names are long, so only the rows that are shown get them. */
typedef struct {
    int64_t total, count, longest;
    ServiceId service;
    uint32_t first_frame, frame_count;
} WaitRow;

typedef struct {
    const Profile *profile;
    bool by_service;
    GArray *rows, *frames;
    double whole;
    GString *scope;
} WaitRows;

static void add_wait_row(const Sample *sample, void *context)
{
    WaitRows *waits = context;
    WaitRow row = {sample->values[0], sample->values[1],  sample->values[2],
                   sample->service,   waits->frames->len, sample->frame_count};
    g_array_append_vals(waits->frames, sample->frames, sample->frame_count);
    g_array_append_val(waits->rows, row);
    waits->whole += (double)row.total;
}

/* Also leaves the row's scope in `waits`. */
static char *name_site(WaitRows *waits, const WaitRow *row)
{
    Sample sample = {.service = row->service,
                     .frames = &g_array_index(waits->frames, FrameId, row->first_frame),
                     .frame_count = row->frame_count};
    GString *site = g_string_new(NULL);
    size_t first = sample_scope_name(waits->profile, &sample, waits->by_service, waits->scope);
    for (size_t i = first; i < sample.frame_count; i++) {
        Frame frame = profile_frame(waits->profile, sample.frames[i]);
        g_string_append_printf(site, "%s%s%s", i > first ? " < " : "", frame.function,
                               frame.kind == FRAME_KERNEL ? KERNEL_SUFFIX : "");
    }
    return g_string_free(site, false);
}

static int compare_waits(const void *a, const void *b, void *waits)
{
    const WaitRow *left = a, *right = b;
    int order = larger_first(left->total, right->total);
    if (order)
        return order;
    g_autofree char *left_site = name_site(waits, left);
    g_autofree char *right_site = name_site(waits, right);
    return strcmp(left_site, right_site);
}

/* Another tool's profile may hold only totals. */
static Quantity if_known(int64_t value, const char *unit)
{
    return value ? quantity_rounded((double)value, unit) : (Quantity){"-"};
}

void wait_table_write(const Profile *profile, const char *unit, size_t max_rows, FILE *out)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(WaitRow));
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GString) scope = g_string_new(NULL);
    WaitRows waits = {profile, profile_has_several_services(profile), rows, frames, 0, scope};
    profile_visit_all(profile, add_wait_row, &waits);
    g_array_sort_with_data(rows, compare_waits, &waits);
    size_t shown = MIN(rows->len, max_rows);
    int width = 0;
    for (size_t i = 0; i < shown; i++) {
        g_free(name_site(&waits, &g_array_index(rows, WaitRow, i)));
        width = scope_column_width(width, scope->str);
    }

    fprintf(out, "%9s%11s %8s%11s  ", "COUNT", "TOTAL", "TOTAL%", "LONGEST");
    write_scope(NULL, width, out);
    fputs("WAIT < CALLERS\n", out);
    for (size_t i = 0; i < shown; i++) {
        const WaitRow *row = &g_array_index(rows, WaitRow, i);
        fprintf(out, "%9s", if_known(row->count, "count").text);
        write_value(row->total, waits.whole, unit, out);
        fprintf(out, "%11s  ", if_known(row->longest, unit).text);
        g_autofree char *site = name_site(&waits, row);
        write_scope(scope->str, width, out);
        write_name(site, false, out);
        fputc('\n', out);
    }
    write_rows_left(rows->len, shown, "places", out);
}

void tree_table_write(const CallTree *tree, const char *unit, FILE *out)
{
    if (tree->has_baseline)
        fprintf(out, "%11s %8s", "BEFORE", "BEFORE%");
    fprintf(out, "%11s %8s%11s %8s  %s\n", "TOTAL", "TOTAL%", "SELF", "SELF%", "FUNCTION");
    const CallNode *root = &tree->nodes[0];
    for (const CallNode *node = root; node < root + tree->count; node++) {
        if (tree->has_baseline)
            write_value(node->baseline_total, (double)root->baseline_total, unit, out);
        write_value(node->total, (double)root->total, unit, out);
        write_value(node->self, (double)root->total, unit, out);
        fprintf(out, "  %*s", (int)node->depth, "");
        write_name(node->name, node->kind == FRAME_KERNEL, out);
        fputc('\n', out);
    }
}
