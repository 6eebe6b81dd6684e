#include "report/output.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define LINE_WIDTH 100
#define MAX_SCOPE_WIDTH 32
#define SCOPE_TITLE "SCOPE"
/* Only ASCII, so that a name cannot steer the terminal that shows it. */
#define JSON_STYLE (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

void report_add(GPtrArray *lines, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(lines, text_printable(line));
}

static void write_wrapped_facts(const char *title, char **facts, FILE *out)
{
    long column = fprintf(out, "%s:", title);
    for (char **fact = facts; *fact; fact++) {
        if (column + text_columns(*fact) + 2 > LINE_WIDTH && fact != facts)
            column = fprintf(out, "\n ");
        column += fprintf(out, " %s%s", *fact, fact[1] ? "," : "");
    }
    fputc('\n', out);
}

static void write_lines(const GPtrArray *lines, FILE *out)
{
    for (size_t i = 0; i < lines->len; i++)
        fprintf(out, "%s\n", (char *)lines->pdata[i]);
}

void report_write_text(const Report *report, FILE *out)
{
    g_autofree char *title = text_printable(report->title);
    if (report->is_difference) {
        fprintf(out, "%s, what changed\n", title);
        write_lines(report->facts, out);
    } else {
        write_wrapped_facts(title, (char **)report->facts->pdata, out);
    }
    write_lines(report->notes, out);
    fputc('\n', out);
}

static json_t *lines_json(const GPtrArray *lines)
{
    json_t *list = json_array();
    for (size_t i = 0; i < lines->len; i++)
        json_array_append_new(list, json_string(lines->pdata[i]));
    return list;
}

void output_begin(Output *output, const Report *report)
{
    if (!output->is_json) {
        report_write_text(report, output->out);
        return;
    }
    json_auto_t *heading =
        json_pack("{ss? so so ss? sI so?}", "title", report->title, "facts",
                  lines_json(report->facts), "notes", lines_json(report->notes), "unit",
                  output->unit, "total", (json_int_t)report->total, "duration_ns",
                  report->covered_ns ? json_integer(report->covered_ns) : NULL);
    fputc('{', output->out);
    json_dumpf(heading, output->out, JSON_STYLE | JSON_EMBED);
}

void output_end(Output *output)
{
    if (output->is_json)
        fputs("}\n", output->out);
}

void output_begin_table(Output *output, const char *key)
{
    output->table = key;
    output->row_count = 0;
    if (output->is_json)
        fprintf(output->out, ",\n\"%s\": [", key);
}

void output_end_table(Output *output, size_t rows_left, const char *what)
{
    if (output->is_json)
        fprintf(output->out, "], \"%s_left\": %zu", output->table, rows_left);
    else if (rows_left && what)
        fprintf(output->out, "... and %zu more %s. --max-nodes sets the number of rows.\n",
                rows_left, what);
}

void output_json_row(Output *output, json_t *names, const char *scope, json_t *values)
{
    json_object_set_new(names, "scope", *scope ? json_string(scope) : json_null());
    json_object_update(names, values);
    fputs(output->row_count++ ? ",\n " : "\n ", output->out);
    json_dumpf(names, output->out, JSON_STYLE);
    json_decref(names);
    json_decref(values);
}

static const char *suffix_of(const Frame *frame)
{
    return frame->kind == FRAME_KERNEL ? KERNEL_SUFFIX : "";
}

json_t *name_json(const Profile *profile, FrameId id)
{
    Frame frame = profile_frame(profile, id);
    return json_pack("s+", frame.function, suffix_of(&frame));
}

json_t *names_json(const Profile *profile, const FrameId *frames, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, name_json(profile, frames[i]));
    return list;
}

json_t *function_json(const Profile *profile, FrameId id)
{
    Frame frame = profile_frame(profile, id);
    if (!frame.line)
        return json_pack("{so}", "function", name_json(profile, id));
    return json_pack("{ss+ ss sI}", "function", frame.system_name, suffix_of(&frame), "file",
                     frame.file, "line", (json_int_t)frame.line);
}

char *name_chain(const Profile *profile, const FrameId *frames, size_t count)
{
    GString *chain = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        Frame frame = profile_frame(profile, frames[i]);
        g_string_append_printf(chain, "%s%s%s", i ? " < " : "", frame.function, suffix_of(&frame));
    }
    return g_string_free(chain, false);
}

void write_name(const char *name, bool is_kernel, FILE *out)
{
    g_autofree char *printable = text_printable(name);
    fprintf(out, "%s%s", printable, is_kernel ? KERNEL_SUFFIX : "");
}

void write_share(double value, double whole, const char *unit, FILE *out)
{
    fprintf(out, "%11s %7.2f%%", quantity_rounded(value, unit).text, percent(value, whole));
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

int larger_first(double left, double right)
{
    return (fabs(right) > fabs(left)) - (fabs(right) < fabs(left));
}
