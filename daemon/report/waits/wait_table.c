#include "report/waits/wait_table.h"

#include <string.h>

#include "base/units.h"
#include "report/waits/wait_rows.h"

enum {
    TOTAL,
    COUNT,
    LONGEST
};

#define IDLE_ROWS 3
/* Waits are of no note if each is shorter than this, and all come to less than this of a thread. */
#define NOTABLE_NS (50 * NS_PER_MS)
#define NOTABLE_SHARE 0.05

typedef struct {
    WaitRows waits;
    bool sets_idle_apart;
    size_t busy_count; /* the rows that are set apart come after these */
    double totals[WAIT_KIND_COUNT], whole, longest;
} WaitTable;

static const WaitRow *row_at(const WaitTable *table, size_t i)
{
    return &g_array_index(table->waits.rows, WaitRow, i);
}

static bool is_apart(const WaitTable *table, const WaitRow *row)
{
    return table->sets_idle_apart && row->kind == WAIT_IDLE;
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const WaitTable *table = context;
    const WaitRow *left = a, *right = b;
    int order = is_apart(table, left) - is_apart(table, right)
                    ?: larger_first((double)left->values[TOTAL], (double)right->values[TOTAL]);
    if (order)
        return order;
    g_autofree char *left_site = wait_row_site(&table->waits, left);
    g_autofree char *right_site = wait_row_site(&table->waits, right);
    return strcmp(left_site, right_site);
}

static void add_up(WaitTable *table)
{
    for (size_t i = 0; i < table->waits.rows->len && !is_apart(table, row_at(table, i)); i++) {
        const WaitRow *row = row_at(table, i);
        table->busy_count++;
        table->totals[row->kind] += (double)row->values[TOTAL];
        table->whole += (double)row->values[TOTAL];
        table->longest = MAX(table->longest, (double)row->values[LONGEST]);
    }
}

static int by_total(const void *a, const void *b, void *totals)
{
    return larger_first(((double *)totals)[*(WaitKind *)a], ((double *)totals)[*(WaitKind *)b]);
}

static void add_verdict(WaitTable *table, double per_thread, const char *unit, Report *report)
{
    if (table->busy_count == 0) {
        report_add(report->notes, table->waits.rows->len ? "Nothing of note: every wait was idle."
                                                         : "There were no waits.");
        return;
    }
    double longest_ns = table->longest * (double)unit_nanoseconds(unit);
    if (table->whole < NOTABLE_SHARE * per_thread && longest_ns > 0 && longest_ns < NOTABLE_NS) {
        report_add(report->notes, "Nothing of note: these come to %.2f%% of one thread's time.",
                   percent(table->whole, per_thread));
        return;
    }
    WaitKind kinds[WAIT_KIND_COUNT];
    for (WaitKind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        kinds[kind] = kind;
    qsort_r(kinds, WAIT_KIND_COUNT, sizeof(WaitKind), by_total, table->totals);
    g_autoptr(GString) shares = g_string_new(NULL);
    for (size_t i = 0; i < WAIT_KIND_COUNT; i++) {
        double share = percent(table->totals[kinds[i]], table->whole);
        if (share >= 1)
            g_string_append_printf(shares, "%s%s %.0f%%", i ? ", " : "", WAIT_KIND_NAMES[kinds[i]],
                                   share);
    }
    report_add(report->notes, "Waited for: %s.", shares->str);
}

/* Another tool's profile may hold only totals. */
static Quantity if_known(int64_t value, const char *unit)
{
    return value ? quantity_rounded((double)value, unit) : (Quantity){"-"};
}

static void write_row(const WaitTable *table, const WaitRow *row, int width, Output *output)
{
    g_autofree char *scope = wait_row_scope(&table->waits, row);
    if (output->is_json) {
        output_json_row(output, wait_row_json(&table->waits, row), scope,
                        json_pack("{sI sI sI}", "total", (json_int_t)row->values[TOTAL], "count",
                                  (json_int_t)row->values[COUNT], "longest",
                                  (json_int_t)row->values[LONGEST]));
        return;
    }
    FILE *out = output->out;
    fprintf(out, "%9s", if_known(row->values[COUNT], "count").text);
    if (is_apart(table, row))
        fprintf(out, "%11s %8s", if_known(row->values[TOTAL], output->unit).text, "-");
    else
        write_share((double)row->values[TOTAL], table->whole, output->unit, out);
    fprintf(out, "%11s  %-7s  ", if_known(row->values[LONGEST], output->unit).text,
            WAIT_KIND_NAMES[row->kind]);
    g_autofree char *site = wait_row_site(&table->waits, row);
    write_scope(scope, width, out);
    write_name(site, false, out);
    fputc('\n', out);
}

static int scope_width(const WaitTable *table, size_t first, size_t count)
{
    int width = 0;
    for (size_t i = first; i < first + count; i++) {
        g_autofree char *scope = wait_row_scope(&table->waits, row_at(table, i));
        width = scope_column_width(width, scope);
    }
    return width;
}

static bool is_faint(const WaitTable *table, size_t i, const char *unit)
{
    double total = (double)row_at(table, i)->values[TOTAL];
    return total < TINY_SHARE * (double)row_at(table, 0)->values[TOTAL] &&
           total * (double)unit_nanoseconds(unit) < NOTABLE_NS;
}

static void write_busy_rows(const WaitTable *table, Output *output)
{
    size_t shown = MIN(table->busy_count, output->max_rows);
    while (!output->has_faint_rows && shown > FAINT_ROWS &&
           is_faint(table, shown - FAINT_ROWS - 1, output->unit))
        shown--;
    int width = scope_width(table, 0, shown);
    output_begin_table(output, "rows");
    if (!output->is_json && shown) {
        fprintf(output->out, "%9s%11s %8s%11s  %-7s  ", "COUNT", "TOTAL", "TOTAL%", "LONGEST",
                "FOR");
        write_scope(NULL, width, output->out);
        fputs("WAIT < CALLERS\n", output->out);
    }
    for (size_t i = 0; i < shown; i++)
        write_row(table, row_at(table, i), width, output);
    output_end_table(output, table->busy_count - shown, "places");
}

static void write_idle_rows(const WaitTable *table, Output *output)
{
    size_t count = table->waits.rows->len - table->busy_count, shown = MIN(count, IDLE_ROWS);
    int width = scope_width(table, table->busy_count, shown);
    output_begin_table(output, "idle_rows");
    if (!output->is_json && shown)
        fprintf(output->out, "%sThe largest idle waits:\n", table->busy_count ? "\n" : "");
    for (size_t i = 0; i < shown; i++)
        write_row(table, row_at(table, table->busy_count + i), width, output);
    output_end_table(output, count - shown, NULL);
}

void wait_table_write(const Profile *profile, bool sets_idle_apart, double per_thread,
                      Report *report, Output *output)
{
    WaitTable table = {wait_rows_make(profile), .sets_idle_apart = sets_idle_apart};
    g_array_sort_with_data(table.waits.rows, compare_rows, &table);
    add_up(&table);
    add_verdict(&table, per_thread, output->unit, report);
    output_begin(output, report);
    write_busy_rows(&table, output);
    write_idle_rows(&table, output);
    output_end(output);
    wait_rows_clear(&table.waits);
}
