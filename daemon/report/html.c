/* Writes the tree as the JSON that page/model.js describes, inside the flame graph page. */
#include "report/html.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static const unsigned char PAGE[] = {
#include <flame.html.inc>
    0,
};
static const char PLACEHOLDER[] = "@PROFILE@";

/* Numbers distinct keys in the order of their first use. */
typedef struct {
    GHashTable *numbers;
    GPtrArray *keys;
} Numbering;

typedef struct {
    Numbering strings;   /* of const char * */
    Numbering functions; /* of the first CallNode with each name and kind */
    FILE *out;
} Writer;

static Numbering numbering_new(GHashFunc hash, GEqualFunc equal)
{
    return (Numbering){g_hash_table_new(hash, equal), g_ptr_array_new()};
}

static void numbering_clear(Numbering *numbering)
{
    g_hash_table_unref(numbering->numbers);
    g_ptr_array_unref(numbering->keys);
}

static unsigned number_of(Numbering *numbering, const void *key)
{
    void *number;
    if (g_hash_table_lookup_extended(numbering->numbers, key, NULL, &number))
        return GPOINTER_TO_UINT(number);

    g_hash_table_insert(numbering->numbers, (void *)key, GUINT_TO_POINTER(numbering->keys->len));
    g_ptr_array_add(numbering->keys, (void *)key);
    return numbering->keys->len - 1;
}

/* A key of FRAME_KINDS in page/labels.js. */
static const char *kind_of(const CallNode *node)
{
    static const char *const FRAME_KINDS[] = {
        [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_PYTHON] = "python",
        [FRAME_JIT] = "jit",       [FRAME_MARKER] = "marker", [FRAME_SCOPE] = "scope",
    };
    if (node->depth == 0)
        return FRAME_KINDS[FRAME_SCOPE];
    return node->unnamed && node->kind == FRAME_NATIVE ? "unnamed" : FRAME_KINDS[node->kind];
}

static unsigned hash_function(const void *key)
{
    const CallNode *node = key;
    return g_direct_hash(node->name);
}

static gboolean same_function(const void *one, const void *other)
{
    const CallNode *a = one, *b = other;
    return a->name == b->name && strcmp(kind_of(a), kind_of(b)) == 0;
}

/* With no '<' in it, no string can end the script element or open a comment there. */
static void write_string(const char *text, FILE *out)
{
    g_autofree char *printable = text_printable(text);
    fputc('"', out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\' || *at == '<')
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at, out);
    }
    fputc('"', out);
}

static void write_strings(const char *key, const char *const *strings, FILE *out)
{
    fprintf(out, ",\n\"%s\":[", key);
    for (size_t i = 0; strings && strings[i]; i++) {
        fputs(i ? "," : "", out);
        write_string(strings[i], out);
    }
    fputc(']', out);
}

static void write_hidden(const Report *report, FILE *out)
{
    fprintf(out, ",\"scopesAreExact\":%s,\"hiddenByService\":[",
            report->scopes_are_exact ? "true" : "false");
    for (size_t i = 0; report->hidden && i < report->hidden->len; i++) {
        const Hidden *hidden = &g_array_index(report->hidden, Hidden, i);
        fputs(i ? ",[" : "[", out);
        write_string(hidden->service, out);
        fprintf(out, ",[%.0f,%.0f]]", hidden->after, hidden->before);
    }
    fputc(']', out);
}

static void write_report(const Report *report, FILE *out)
{
    fputs("\"title\":", out);
    write_string(report->title, out);
    fputs(",\"unit\":", out);
    write_string(report->unit, out);
    fprintf(out, ",\"durationNs\":%" PRId64 ",\"reversed\":%s", report->duration_ns,
            report->reversed ? "true" : "false");
    const Noise *noise = &report->noise;
    fprintf(out, ",\"sampleValue\":%g,\"beforeSampleValue\":%g", noise->sample_value,
            noise->baseline_sample_value);
    fprintf(out, ",\"grain\":%g,\"hidden\":%.0f,\"beforeHidden\":%.0f", noise->grain, noise->hidden,
            noise->baseline_hidden);
    write_hidden(report, out);
    write_strings("facts", report->facts, out);
    write_strings("notes", report->notes, out);
}

typedef enum {
    FIELD_PARENT,
    FIELD_FUNCTION,
    FIELD_FILE,
    FIELD_LINE,
    FIELD_INLINED,
    FIELD_SELF,
    FIELD_BEFORE,
    FIELD_DOUBT,
} Field;

static void write_field(Writer *writer, const CallTree *tree, const char *key, Field field)
{
    fprintf(writer->out, ",\n\"%s\":[", key);
    for (size_t i = 0; i < tree->count; i++) {
        const CallNode *node = &tree->nodes[i];
        const int64_t values[] = {
            [FIELD_PARENT] = node->parent,
            [FIELD_FUNCTION] = field == FIELD_FUNCTION ? number_of(&writer->functions, node) : 0,
            [FIELD_FILE] = field == FIELD_FILE ? number_of(&writer->strings, node->file) : 0,
            [FIELD_LINE] = node->line,
            [FIELD_INLINED] = node->inlined,
            [FIELD_SELF] = node->self,
            [FIELD_BEFORE] = node->baseline_self,
            [FIELD_DOUBT] = (int64_t)MIN(node->doubt, 0x1p62),
        };
        fprintf(writer->out, "%s%" PRId64, i ? "," : "", values[field]);
    }
    fputc(']', writer->out);
}

static void write_uncut(Writer *writer, const CallTree *tree)
{
    fputs(",\n\"uncut\":[", writer->out);
    for (size_t i = 0; i < tree->function_count; i++) {
        const CallNode *sums = &tree->functions[i];
        fprintf(writer->out, "%s[%u,%" PRId64 ",%" PRId64 ",%.0f,%" PRId64 ",%" PRId64 ",%.0f]",
                i ? "," : "", number_of(&writer->functions, sums), sums->self, sums->baseline_self,
                sums->doubt, sums->total, sums->baseline_total, sums->total_doubt);
    }
    fputc(']', writer->out);
}

static void write_functions(Writer *writer)
{
    fputs(",\n\"functions\":[", writer->out);
    for (unsigned i = 0; i < writer->functions.keys->len; i++) {
        const CallNode *node = writer->functions.keys->pdata[i];
        unsigned name = number_of(&writer->strings, node->name);
        unsigned kind = number_of(&writer->strings, kind_of(node));
        fprintf(writer->out, "%s[%u,%u]", i ? "," : "", name, kind);
    }
    fputc(']', writer->out);
}

static void write_tree(const CallTree *tree, FILE *out)
{
    Writer writer = {
        .strings = numbering_new(g_str_hash, g_str_equal),
        .functions = numbering_new(hash_function, same_function),
        .out = out,
    };
    write_field(&writer, tree, "parent", FIELD_PARENT);
    write_field(&writer, tree, "fn", FIELD_FUNCTION);
    write_field(&writer, tree, "file", FIELD_FILE);
    write_field(&writer, tree, "line", FIELD_LINE);
    write_field(&writer, tree, "inlined", FIELD_INLINED);
    write_field(&writer, tree, "self", FIELD_SELF);
    if (tree->has_baseline)
        write_field(&writer, tree, "before", FIELD_BEFORE);
    if (tree->nodes[0].total_doubt)
        write_field(&writer, tree, "doubt", FIELD_DOUBT);
    if (tree->functions)
        write_uncut(&writer, tree);
    write_functions(&writer);
    g_ptr_array_add(writer.strings.keys, NULL);
    write_strings("strings", (const char *const *)writer.strings.keys->pdata, out);

    numbering_clear(&writer.strings);
    numbering_clear(&writer.functions);
}

void html_write(const CallTree *tree, const Report *report, FILE *out)
{
    const char *page = (const char *)PAGE;
    const char *placeholder = strstr(page, PLACEHOLDER);
    g_assert(placeholder);

    fwrite(page, 1, placeholder - page, out);
    fputc('{', out);
    write_report(report, out);
    write_tree(tree, out);
    fputc('}', out);
    fputs(placeholder + strlen(PLACEHOLDER), out);
}
