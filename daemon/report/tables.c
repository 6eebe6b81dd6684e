#include "report/tables.h"

#include <stdlib.h>
#include <string.h>

static int compare_scopes(const void *a, const void *b)
{
    const ScopeRow *left = a, *right = b;
    return larger_first((double)left->total[0], (double)right->total[0])
               ?: strcmp(left->name, right->name);
}

static void write_scopes(const FunctionIndex *index, double whole, Output *output)
{
    g_autofree ScopeRow *rows = g_memdup2(index->scopes, index->scope_count * sizeof(ScopeRow));
    qsort(rows, index->scope_count, sizeof(ScopeRow), compare_scopes);
    size_t shown = MIN(index->scope_count, output->max_rows / 3 + 1);
    FILE *out = output->out;
    output_begin_table(output, "scopes");
    if (!output->is_json)
        fprintf(out, "%11s %8s  SCOPE\n", "TOTAL", "TOTAL%");
    for (const ScopeRow *row = rows; row < rows + shown; row++) {
        if (output->is_json) {
            output_json_row(output, json_object(), row->name,
                            json_pack("{sI}", "total", (json_int_t)row->total[0]));
            continue;
        }
        write_share((double)row->total[0], whole, output->unit, out);
        fputs("  ", out);
        write_name(row->name, false, out);
        fputc('\n', out);
    }
    output_end_table(output, index->scope_count - shown, "scopes");
    if (!output->is_json)
        fputc('\n', out);
}

static int compare_functions(const void *a, const void *b, void *by_total)
{
    const FunctionRow *left = *(FunctionRow *const *)a, *right = *(FunctionRow *const *)b;
    int self = larger_first((double)left->self[0], (double)right->self[0]);
    int total = larger_first((double)left->total[0], (double)right->total[0]);
    int order = *(bool *)by_total ? total ?: self : self ?: total;
    return order ?: strcmp(left->name, right->name) ?: (left > right) - (left < right);
}

/* Sorts a few rows at a time; most are turned away by one look at the last that stayed. */
static GPtrArray *first_functions(const FunctionIndex *index, size_t count, bool by_total)
{
    GPtrArray *rows = g_ptr_array_new();
    const FunctionRow *last = NULL;
    for (size_t i = 0; i < index->function_count; i++) {
        const FunctionRow *row = &index->functions[i];
        if (!last || compare_functions(&row, &last, &by_total) < 0)
            g_ptr_array_add(rows, (void *)row);
        if (rows->len == 2 * count) {
            g_ptr_array_sort_with_data(rows, compare_functions, &by_total);
            g_ptr_array_set_size(rows, (int)count);
            last = rows->pdata[count - 1];
        }
    }
    g_ptr_array_sort_with_data(rows, compare_functions, &by_total);
    return rows;
}

static void write_function(const FunctionIndex *index, const FunctionRow *row, double whole,
                           int width, Output *output)
{
    const char *scope = index->scopes[row->scope].name;
    if (output->is_json) {
        output_json_row(output, function_json(index->profile, row->frame), scope,
                        json_pack("{sI sI}", "self", (json_int_t)row->self[0], "total",
                                  (json_int_t)row->total[0]));
        return;
    }
    write_share((double)row->self[0], whole, output->unit, output->out);
    write_share((double)row->total[0], whole, output->unit, output->out);
    fputs("  ", output->out);
    write_scope(scope, width, output->out);
    write_name(row->name, row->is_kernel, output->out);
    fputc('\n', output->out);
}

void function_table_write(FunctionIndex index, bool by_total, Output *output)
{
    double whole = 0;
    for (size_t i = 0; i < index.scope_count; i++)
        whole += (double)index.scopes[i].total[0];

    g_autoptr(GPtrArray) rows = first_functions(&index, output->max_rows, by_total);
    size_t shown = MIN(rows->len, output->max_rows);
    int width = 0;
    for (size_t i = 0; i < shown; i++)
        width =
            scope_column_width(width, index.scopes[((FunctionRow *)rows->pdata[i])->scope].name);

    if (width || output->is_json)
        write_scopes(&index, whole, output);
    output_begin_table(output, "rows");
    if (!output->is_json) {
        fprintf(output->out, "%11s %8s%11s %8s  ", "SELF", "SELF%", "TOTAL", "TOTAL%");
        write_scope(NULL, width, output->out);
        fputs("FUNCTION\n", output->out);
    }
    for (size_t i = 0; i < shown; i++)
        write_function(&index, rows->pdata[i], whole, width, output);
    output_end_table(output, index.function_count - shown, "functions");
}

void tree_table_write(const CallTree *tree, const char *unit, FILE *out)
{
    if (tree->has_baseline)
        fprintf(out, "%11s %8s", "BEFORE", "BEFORE%");
    fprintf(out, "%11s %8s%11s %8s  %s\n", "TOTAL", "TOTAL%", "SELF", "SELF%", "FUNCTION");
    const CallNode *root = &tree->nodes[0];
    for (const CallNode *node = root; node < root + tree->count; node++) {
        if (tree->has_baseline)
            write_share((double)node->baseline_total, (double)root->baseline_total, unit, out);
        write_share((double)node->total, (double)root->total, unit, out);
        write_share((double)node->self, (double)root->total, unit, out);
        fprintf(out, "  %*s", (int)node->depth, "");
        write_name(node->name, node->kind == FRAME_KERNEL, out);
        fputc('\n', out);
    }
}
