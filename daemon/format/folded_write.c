#include "format/folded.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/quantity.h"

/* In nodes. Their names lie far apart, and in a large profile outside the cache. */
#define FETCH_AHEAD 16

/* A node's own line ("name VALUE"), or the lines of its descendants ("name;..."). The two are
 * sorted apart, because "a;b" comes after "a.c", and that after "a 1". */
typedef struct {
    const char *name;
    uint32_t node;
    uint32_t prefix_bytes;
    char separator;
} Part;

typedef struct {
    const CallTree *tree;
    GHashTable *names[2]; /* as written, for user and for kernel frames */
    GStringChunk *text;
    GArray *pending;
} Writer;

static bool is_plain(const char *name)
{
    while (*name >= ' ' && *name <= '~' && *name != ';')
        name++;
    return !*name;
}

static const char *written_name(Writer *writer, const CallNode *node)
{
    bool is_kernel = node->kind == FRAME_KERNEL;
    if (!is_kernel && node->depth > 1 && is_plain(node->name))
        return node->name;
    char *name = g_hash_table_lookup(writer->names[is_kernel], node->name);
    if (!name) {
        g_autofree char *printable = g_strdelimit(text_printable(node->name), ";", ':');
        g_autofree char *whole = g_strconcat(printable, is_kernel ? KERNEL_SUFFIX : "", NULL);
        name = g_string_chunk_insert(writer->text, whole);
        g_hash_table_insert(writer->names[is_kernel], (void *)node->name, name);
    }
    /* Or the line would read as a comment. */
    char *first = name + strspn(name, " ");
    if (node->depth == 1 && *first == '#') {
        name = g_string_chunk_insert(writer->text, first);
        *name = '?';
    }
    return name;
}

static int last_first(const void *a, const void *b)
{
    const Part *left = a, *right = b;
    size_t i = 0;
    while (left->name[i] && left->name[i] == right->name[i])
        i++;
    uint8_t left_byte = left->name[i] ? left->name[i] : left->separator;
    uint8_t right_byte = right->name[i] ? right->name[i] : right->separator;
    return left_byte != right_byte ? right_byte - left_byte : strcmp(right->name, left->name);
}

static void push_children(Writer *writer, uint32_t parent, size_t prefix_bytes)
{
    const CallNode *nodes = writer->tree->nodes;
    size_t first = writer->pending->len;
    for (uint32_t i = parent + 1; i < nodes[parent].end; i = nodes[i].end) {
        __builtin_prefetch(nodes[MIN(i + FETCH_AHEAD, writer->tree->count - 1)].name);
        Part part = {written_name(writer, &nodes[i]), i, prefix_bytes, ' '};
        if (nodes[i].self || nodes[i].baseline_self)
            g_array_append_val(writer->pending, part);
        part.separator = ';';
        if (nodes[i].end > i + 1)
            g_array_append_val(writer->pending, part);
    }
    if (writer->pending->len > first + 1)
        qsort(&g_array_index(writer->pending, Part, first), writer->pending->len - first,
              sizeof(Part), last_first);
}

void folded_write(const CallTree *tree, const char *unit, FILE *out)
{
    g_autoptr(GHashTable) user = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) kernel = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(Part));
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GStringChunk) text = g_string_chunk_new(4096);
    Writer writer = {tree, {user, kernel}, text, pending};

    push_children(&writer, 0, 0);
    while (pending->len > 0) {
        Part part = g_array_index(pending, Part, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        g_string_truncate(line, part.prefix_bytes);
        g_string_append_c(g_string_append(line, part.name), part.separator);
        if (part.separator == ';') {
            push_children(&writer, part.node, line->len);
            continue;
        }
        const CallNode *node = &tree->nodes[part.node];
        fputs(line->str, out);
        if (tree->has_baseline)
            fprintf(out, "%s ", quantity_exact(node->baseline_self, unit).text);
        fprintf(out, "%s\n", quantity_exact(node->self, unit).text);
    }
}
