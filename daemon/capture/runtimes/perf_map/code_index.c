#include "capture/runtimes/perf_map/code_index.h"

#include <stdlib.h>

#define MAX_UNSETTLED 8192

void code_index_clear(CodeIndex *index)
{
    g_free(index->entries);
    g_clear_pointer(&index->unsettled, g_array_unref);
    *index = (CodeIndex){0};
}

static int compare_with_entry(const void *key, const void *data)
{
    uint64_t address = *(const uint64_t *)key;
    const CodeEntry *entry = data;
    return address < entry->start ? -1 : address >= code_entry_end(entry);
}

const CodeEntry *code_index_find(const CodeIndex *index, uint64_t address)
{
    if (!index->count)
        return NULL;
    return bsearch(&address, index->entries, index->count, sizeof(CodeEntry), compare_with_entry);
}

const CodeEntry *code_index_find_start(const CodeIndex *index, uint64_t start)
{
    for (guint i = index->unsettled ? index->unsettled->len : 0; i--;)
        if (g_array_index(index->unsettled, CodeEntry, i).start == start)
            return &g_array_index(index->unsettled, CodeEntry, i);
    const CodeEntry *entry = code_index_find(index, start);
    return entry && entry->start == start ? entry : NULL;
}

bool code_index_add(CodeIndex *index, CodeEntry entry)
{
    if (!index->unsettled)
        index->unsettled = g_array_new(false, false, sizeof(CodeEntry));
    entry.order = index->unsettled->len + 1;
    g_array_append_val(index->unsettled, entry);
    return index->unsettled->len == MAX_UNSETTLED;
}

static int compare_starts(const void *a, const void *b)
{
    uint64_t x = ((const CodeEntry *)a)->start, y = ((const CodeEntry *)b)->start;
    return (x > y) - (x < y);
}

static void resize(CodeIndex *index, size_t count)
{
    index->entries = g_renew(CodeEntry, index->entries, count);
    index->count = count;
}

/* From the back, so that it needs no second array. */
static void merge(CodeIndex *index, const CodeEntry *fresh, size_t fresh_count)
{
    size_t old_count = index->count;
    resize(index, old_count + fresh_count);
    for (CodeEntry *entries = index->entries; fresh_count;) {
        CodeEntry *place = &entries[old_count + fresh_count - 1];
        bool old_is_last = old_count && entries[old_count - 1].start > fresh[fresh_count - 1].start;
        *place = old_is_last ? entries[--old_count] : fresh[--fresh_count];
    }
}

static void drop_replaced(CodeIndex *index)
{
    CodeEntry *entries = index->entries;
    size_t kept = 0;
    for (size_t i = 0; i < index->count; i++) {
        if (!kept || entries[i].start >= code_entry_end(&entries[kept - 1])) {
            entries[kept++] = entries[i];
            continue;
        }
        index->has_replaced |= entries[i].name_hash != entries[kept - 1].name_hash;
        if (entries[i].order > entries[kept - 1].order)
            entries[kept - 1] = entries[i];
    }
    for (size_t i = 0; i < kept; i++)
        entries[i].order = 0;
    resize(index, kept);
}

void code_index_settle(CodeIndex *index)
{
    g_autoptr(GArray) fresh = g_steal_pointer(&index->unsettled);
    if (!fresh)
        return;
    g_array_sort(fresh, compare_starts);
    merge(index, (const CodeEntry *)fresh->data, fresh->len);
    drop_replaced(index);
}

void code_index_keep_only(CodeIndex *index, bool (*is_wanted)(const CodeEntry *, const void *),
                          const void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < index->count; i++)
        if (is_wanted(&index->entries[i], context))
            index->entries[kept++] = index->entries[i];
    resize(index, kept);
}

size_t code_index_bytes(const CodeIndex *index)
{
    return index->count * sizeof(CodeEntry);
}
