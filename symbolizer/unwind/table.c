#include "symbolizer/unwind/table.h"

#include "symbolizer/unwind/machine.h"

/* Real files have under a thousand. Further rules become UNWIND_UNSUPPORTED. */
#define MAX_RULES (1u << 15)
#define RULE_NONE 0
#define RULE_UNSUPPORTED 1

typedef struct {
    uint32_t offset;
    uint32_t rule;
} Row;

struct Table {
    GArray *rows;
    Segment segment;
    GHashTable *known; /* a set of pointers into `rules` */
    uint32_t rule_count;
    struct unwind_rule rules[MAX_RULES];
};

static guint hash_rule(const void *rule)
{
    uint64_t halves[2];
    G_STATIC_ASSERT(sizeof(halves) == sizeof(struct unwind_rule));
    memcpy(halves, rule, sizeof(halves));
    const uint64_t odd = 0x9e3779b97f4a7c15;
    return (halves[0] * odd + halves[1]) * odd >> 32;
}

static gboolean same_rule(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct unwind_rule)) == 0;
}

static uint32_t intern_rule(Table *table, struct unwind_rule rule)
{
    const struct unwind_rule *known = g_hash_table_lookup(table->known, &rule);
    if (known)
        return known - table->rules;
    if (table->rule_count == MAX_RULES)
        return RULE_UNSUPPORTED;
    table->rules[table->rule_count] = rule;
    g_hash_table_add(table->known, &table->rules[table->rule_count]);
    return table->rule_count++;
}

Table *table_new(void)
{
    Table *table = g_new0(Table, 1);
    table->rows = g_array_new(false, false, sizeof(Row));
    table->known = g_hash_table_new(hash_rule, same_rule);
    intern_rule(table, RULE_OF_KIND(UNWIND_NONE));
    intern_rule(table, RULE_OF_KIND(UNWIND_UNSUPPORTED));
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    g_array_unref(table->rows);
    g_hash_table_unref(table->known);
    g_free(table);
}

void table_enter(Table *table, const Segment *segment)
{
    table->segment = *segment;
}

static Row last_row(const Table *table)
{
    return table->rows->len ? g_array_index(table->rows, Row, table->rows->len - 1)
                            : (Row){0, RULE_NONE};
}

void table_add(Table *table, uint64_t address, struct unwind_rule rule)
{
    uint64_t inside = address - table->segment.region.address;
    uint64_t offset = table->segment.offset + inside;
    if (inside > table->segment.region.bytes.left || offset > UINT32_MAX)
        return;

    while (table->rows->len && last_row(table).offset >= offset)
        g_array_set_size(table->rows, table->rows->len - 1);
    Row row = {offset, intern_rule(table, rule)};
    if (row.rule != last_row(table).rule)
        g_array_append_val(table->rows, row);
}

GBytes *table_pack(const Table *table)
{
    const Row *rows = (const Row *)table->rows->data;
    uint32_t count = table->rows->len;
    const uint32_t index_at = sizeof(struct unwind_header) / 4;
    const uint32_t rule_words = sizeof(struct unwind_rule) / 4;

    struct unwind_header header = {0};
    if (count) {
        header.first_page = rows[0].offset >> UNWIND_PAGE_BITS;
        header.page_count = (rows[count - 1].offset >> UNWIND_PAGE_BITS) - header.first_page + 1;
    }
    header.rows_at = index_at + header.page_count + 1;
    header.rules_at = (header.rows_at + count + rule_words - 1) / rule_words * rule_words;

    size_t size = (size_t)header.rules_at + table->rule_count * rule_words;
    uint32_t *words = g_new0(uint32_t, size);
    memcpy(words, &header, sizeof(header));
    uint32_t *index = words + index_at;
    for (uint32_t i = 0; i < count; i++) {
        index[(rows[i].offset >> UNWIND_PAGE_BITS) - header.first_page + 1]++;
        words[header.rows_at + i] =
            rows[i].rule << UNWIND_PAGE_BITS | (rows[i].offset & UNWIND_PAGE_MASK);
    }
    for (uint32_t page = 0; page < header.page_count; page++)
        index[page + 1] += index[page];
    memcpy(words + header.rules_at, table->rules, table->rule_count * sizeof(*table->rules));
    return g_bytes_new_take(words, size * 4);
}
