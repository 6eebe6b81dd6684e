/* Collects rows in the order of their addresses, and packs them as unwind_row.h lays out. */
#pragma once

#include "symbolizer/unwind/image.h"
#include "symbolizer/unwind_row.h"

typedef struct Table Table;

Table *table_new(void);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* The addresses that follow are in this segment. Rows outside it are dropped. */
void table_enter(Table *table, const Segment *segment);

/* The rule holds from this address on, in place of any rows at or after it. */
void table_add(Table *table, uint64_t address, struct unwind_rule rule);

struct unwind_rule table_last_rule(const Table *table);

/* Afterwards the table can only be freed. */
GBytes *table_pack(Table *table);
