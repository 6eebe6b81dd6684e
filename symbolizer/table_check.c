#include "symbolizer/table_check.h"

#include <stdint.h>

#include "symbolizer/unwind_row.h"

#define HEADER_WORDS (sizeof(struct unwind_header) / sizeof(uint32_t))
#define RULE_WORDS (sizeof(struct unwind_rule) / sizeof(uint32_t))

bool table_is_sound(const void *table, size_t size)
{
    const struct unwind_header *header = table;
    const uint32_t *words = table;
    size_t word_count = size / sizeof *words;
    if (size < sizeof *header || size % sizeof(struct unwind_rule) != 0 ||
        header->rows_at <= HEADER_WORDS + (size_t)header->page_count ||
        header->rules_at < header->rows_at || header->rules_at >= word_count ||
        header->rules_at % RULE_WORDS != 0)
        return false;

    const uint32_t *index = words + HEADER_WORDS;
    for (size_t page = 0; page < header->page_count; page++)
        if (index[page] > index[page + 1])
            return false;

    size_t row_count = index[header->page_count];
    size_t rule_count = (word_count - header->rules_at) / RULE_WORDS;
    if (row_count > header->rules_at - header->rows_at)
        return false;
    for (size_t row = 0; row < row_count; row++)
        if (words[header->rows_at + row] >> UNWIND_PAGE_BITS >= rule_count)
            return false;
    return true;
}
