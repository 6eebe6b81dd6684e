#include "format/pyroscope_tree.h"

#include <string.h>

#include "format/quantity.h"
#include "format/tables.h"

#define MORE_BYTES 0x80
#define BITS_PER_BYTE 7

static void write_number(uint64_t number, FILE *out)
{
    for (; number >= MORE_BYTES; number >>= BITS_PER_BYTE)
        fputc((int)(number % MORE_BYTES) | MORE_BYTES, out);
    fputc((int)number, out);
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
