#include "format/pyroscope_tree.h"

#include <string.h>

#include "base/error.h"
#include "format/input_limits.h"
#include "format/quantity.h"
#include "format/varint.h"

static void write_number(uint64_t number, FILE *out)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    fwrite(bytes, 1, varint_write(number, bytes), out);
}

void pyroscope_tree_write(const CallTree *tree, const char *unit, FILE *out)
{
    uint64_t scale = g_str_equal(unit, UNIT_MILLIONTHS) ? MILLION : 1;
    for (uint32_t i = 0; i < tree->count; i++) {
        const CallNode *node = &tree->nodes[i];
        g_autofree char *name =
            g_strconcat(i ? node->name : "", node->kind == FRAME_KERNEL ? KERNEL_SUFFIX : "", NULL);
        write_number(strlen(name), out);
        /* The server would split a name there. */
        fputs(g_strdelimit(name, ";", ':'), out);
        write_number(((uint64_t)MAX(0, node->self) + scale / 2) / scale, out);

        uint32_t children = 0;
        for (uint32_t child = i + 1; child < node->end; child = tree->nodes[child].end)
            children++;
        write_number(children, out);
    }
}

static bool read_number(Cursor *cursor, int64_t *number)
{
    return varint_read(cursor, (uint64_t *)number) && *number >= 0;
}

static bool damaged(GError **error)
{
    return fail(error, "it starts like a Pyroscope tree, but is cut short or damaged");
}

static bool read_node(BareProfile *bare, Cursor *cursor, size_t depth, int64_t *children,
                      GError **error)
{
    int64_t length, self;
    if (!read_number(cursor, &length) || length > cursor->end - cursor->at)
        return damaged(error);
    const char *name = (const char *)cursor->at;
    cursor->at += length;
    if (!read_number(cursor, &self) || !read_number(cursor, children))
        return damaged(error);
    if (depth > 0 && !bare_profile_set_frame(bare, depth - 1, name, length, error))
        return false;
    return self == 0 || bare_profile_add(bare, depth, self, 0, error);
}

bool pyroscope_tree_read(BareProfile *bare, const uint8_t *data, size_t size, GError **error)
{
    Cursor cursor = {data, data + size};
    /* For each depth, the nodes still to come under the one above. */
    g_autofree int64_t *awaited = g_new0(int64_t, MAX_INPUT_DEPTH + 2);
    awaited[0] = 1;
    for (ssize_t depth = 0; depth >= 0;) {
        if (awaited[depth]-- == 0) {
            depth--;
            continue;
        }
        int64_t children = 0;
        if (!read_node(bare, &cursor, depth, &children, error))
            return false;
        awaited[++depth] = children;
    }
    return cursor.at == cursor.end || damaged(error);
}
