/* Writes the tree as the JSON that model.js describes, inside the flame graph page. */
#include "report/page/html.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "profile/string_table.h"

static const unsigned char PAGE[] = {
#include <flame.html.inc>
    0,
};
static const char PLACEHOLDER[] = "@PROFILE@";

/* As in the text tables, a function is a name in the kernel or outside it. */
typedef struct {
    const char *name; /* equal names are equal pointers */
    uint32_t is_kernel, is_scope;
    const char *kind; /* of its first node; not part of the key */
} Function;

/* All that a node has besides its values. There are far fewer of these than nodes. */
typedef struct {
    uint32_t function, file, line, inlined;
} Site;

/* The page refers to strings, functions and sites by their numbers in these tables. */
typedef struct {
    StringTable strings;
    Table functions, sites;
    FILE *out;
} Writer;

/* A key of KINDS in palette.js. */
static const char *kind_of(const CallNode *node)
{
    static const char *const FRAME_KINDS[] = {
        [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel",
        [FRAME_PYTHON] = "python", [FRAME_JIT] = "jit",
        [FRAME_MARKER] = "marker", [FRAME_SCOPE] = "scope",
        [FRAME_JAVA] = "java",     [FRAME_JAVASCRIPT] = "javascript",
        [FRAME_PHP] = "php",       [FRAME_RUBY] = "ruby",
        [FRAME_PERL] = "perl",
    };
    if (node->depth == 0)
        return FRAME_KINDS[FRAME_SCOPE];
    return node->unnamed && node->kind == FRAME_NATIVE ? "unnamed" : FRAME_KINDS[node->kind];
}

static uint32_t number_site(Writer *writer, const CallNode *node)
{
    Function key = {node->name, node->kind == FRAME_KERNEL, node->kind == FRAME_SCOPE, NULL};
    uint32_t id = table_intern(&writer->functions, &key);
    Function *function = table_at(&writer->functions, id);
    if (!function->kind)
        function->kind = kind_of(node);
    Site site = {id, string_table_intern(&writer->strings, node->file), node->line, node->inlined};
    return table_intern(&writer->sites, &site);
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

static void write_strings(const char *key, const GPtrArray *strings, FILE *out)
{
    fprintf(out, ",\n\"%s\":[", key);
    for (size_t i = 0; i < strings->len; i++) {
        fputs(i ? "," : "", out);
        write_string(strings->pdata[i], out);
    }
    fputc(']', out);
}

static void write_hidden(const Report *report, FILE *out)
{
    fprintf(out, ",\"scopesAreExact\":%s,\"hiddenByService\":[",
            report->scopes_are_exact ? "true" : "false");
    for (size_t i = 0; i < report->hidden->len; i++) {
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
    FIELD_CLIMB,
    FIELD_SITE,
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
            [FIELD_CLIMB] = i ? node[-1].depth + 1 - node->depth : 0,
            [FIELD_SITE] = field == FIELD_SITE ? number_site(writer, node) : 0,
            [FIELD_SELF] = node->self,
            [FIELD_BEFORE] = node->baseline_self,
            [FIELD_DOUBT] = (int64_t)MIN(node->doubt, 0x1p62),
        };
        fprintf(writer->out, "%s%" PRId64, i ? "," : "", values[field]);
    }
    fputc(']', writer->out);
}

static void write_sites(const Writer *writer)
{
    fputs(",\n\"sites\":[", writer->out);
    for (uint32_t i = 0; i < writer->sites.count; i++) {
        const Site *site = table_at(&writer->sites, i);
        fprintf(writer->out, "%s[%u,%u,%u,%u]", i ? "," : "", site->function, site->file,
                site->line, site->inlined);
    }
    fputc(']', writer->out);
}

static void write_functions(Writer *writer)
{
    fputs(",\n\"functions\":[", writer->out);
    for (uint32_t i = 0; i < writer->functions.count; i++) {
        const Function *function = table_at(&writer->functions, i);
        StringId name = string_table_intern(&writer->strings, function->name);
        StringId kind = string_table_intern(&writer->strings, function->kind);
        fprintf(writer->out, "%s[%u,%u]", i ? "," : "", name, kind);
    }
    fputc(']', writer->out);
}

static void write_tree(const CallTree *tree, FILE *out)
{
    Writer writer = {
        .strings = string_table_make(),
        .functions = table_make(offsetof(Function, kind), sizeof(Function)),
        .sites = table_make(sizeof(Site), sizeof(Site)),
        .out = out,
    };
    write_field(&writer, tree, "climb", FIELD_CLIMB);
    write_field(&writer, tree, "site", FIELD_SITE);
    write_field(&writer, tree, "self", FIELD_SELF);
    if (tree->has_baseline)
        write_field(&writer, tree, "before", FIELD_BEFORE);
    if (tree->nodes[0].total_doubt)
        write_field(&writer, tree, "doubt", FIELD_DOUBT);
    write_sites(&writer);
    table_clear(&writer.sites);
    write_functions(&writer);
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    for (StringId id = 0; id < string_table_count(&writer.strings); id++)
        g_ptr_array_add(strings, (char *)string_table_at(&writer.strings, id));
    write_strings("strings", strings, out);

    string_table_clear(&writer.strings);
    table_clear(&writer.functions);
}

void html_write(const CallTree *tree, const Report *report, size_t max_boxes, FILE *out)
{
    const char *page = (const char *)PAGE;
    const char *placeholder = strstr(page, PLACEHOLDER);
    g_assert(placeholder);

    fwrite(page, 1, placeholder - page, out);
    fputc('{', out);
    write_report(report, out);
    fprintf(out, ",\"maxBoxes\":%zu", max_boxes);
    write_tree(tree, out);
    fputc('}', out);
    fputs(placeholder + strlen(PLACEHOLDER), out);
}
