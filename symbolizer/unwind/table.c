#include "symbolizer/unwind/table.h"

#include "symbolizer/unwind/machine.h"

/* Real files have under a thousand. Further rules become UNWIND_UNSUPPORTED. */
#define MAX_RULES (1u << 15)
#define RULE_NONE 0
#define RULE_UNSUPPORTED 1

#define WORD(array, index) g_array_index(array, uint32_t, index)

struct Table {
    GArray *rows;
    GArray *pages; /* the page index, from offset 0 to the page of the last row */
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
    table->rows = g_array_new(false, false, sizeof(uint32_t));
    table->pages = g_array_new(false, false, sizeof(uint32_t));
    table->known = g_hash_table_new(hash_rule, same_rule);
    intern_rule(table, RULE_OF_KIND(UNWIND_NONE));
    intern_rule(table, RULE_OF_KIND(UNWIND_UNSUPPORTED));
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    g_clear_pointer(&table->rows, g_array_unref);
    g_array_unref(table->pages);
    g_hash_table_unref(table->known);
    g_free(table);
}

void table_enter(Table *table, const Segment *segment)
{
    table->segment = *segment;
}

static uint32_t last_row(const Table *table)
{
    return table->rows->len ? WORD(table->rows, table->rows->len - 1) : RULE_NONE;
}

struct unwind_rule table_last_rule(const Table *table)
{
    return table->rules[last_row(table) >> UNWIND_PAGE_BITS];
}

static void drop_rows_from(Table *table, uint64_t offset)
{
    GArray *rows = table->rows, *pages = table->pages;
    while (rows->len && ((pages->len - 1) << UNWIND_PAGE_BITS |
                         (last_row(table) & UNWIND_PAGE_MASK)) >= offset) {
        g_array_set_size(rows, rows->len - 1);
        while (pages->len && WORD(pages, pages->len - 1) == rows->len)
            g_array_set_size(pages, pages->len - 1);
    }
}

void table_add(Table *table, uint64_t address, struct unwind_rule rule)
{
    uint64_t inside = address - table->segment.region.address;
    uint64_t offset = table->segment.offset + inside;
    if (inside > table->segment.region.bytes.left || offset > UINT32_MAX)
        return;

    drop_rows_from(table, offset);
    uint32_t number = intern_rule(table, rule);
    if (number == last_row(table) >> UNWIND_PAGE_BITS)
        return;
    while (table->pages->len <= offset >> UNWIND_PAGE_BITS)
        g_array_append_val(table->pages, table->rows->len);
    uint32_t row = number << UNWIND_PAGE_BITS | (offset & UNWIND_PAGE_MASK);
    g_array_append_val(table->rows, row);
}

GBytes *table_pack(Table *table)
{
    const uint32_t header_words = sizeof(struct unwind_header) / 4;
    const uint32_t rule_words = sizeof(struct unwind_rule) / 4;
    GArray *pages = table->pages, *words = g_steal_pointer(&table->rows);

    struct unwind_header header = {0};
    while (header.first_page + 1 < pages->len && WORD(pages, header.first_page + 1) == 0)
        header.first_page++;
    header.page_count = pages->len - header.first_page;
    header.rows_at = header_words + header.page_count + 1;
    header.rules_at = (header.rows_at + words->len + rule_words - 1) / rule_words * rule_words;

    /* The rest is put around the rows, which spares a copy of them. */
    g_array_append_val(pages, words->len);
    g_array_prepend_vals(words, &WORD(pages, header.first_page), header.page_count + 1);
    g_array_prepend_vals(words, &header, header_words);
    const uint32_t zero = 0;
    while (words->len < header.rules_at)
        g_array_append_val(words, zero);
    g_array_append_vals(words, table->rules, table->rule_count * rule_words);
    size_t size = (size_t)words->len * 4;
    return g_bytes_new_take(g_array_free(words, false), size);
}
