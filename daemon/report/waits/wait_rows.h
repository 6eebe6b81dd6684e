/* The rows of a table of waits, from a profile in which a Lens has made each stack its scopes, a
 * marker that names its WaitKind, and its site. */
#pragma once

#include "report/function_index.h"
#include "report/output.h"
#include "report/waits/roles.h"

/* Names are long, so only the rows that are shown get them. */
typedef struct {
    int64_t values[INDEX_COLUMNS];
    ServiceId service;
    uint32_t first_frame;
    uint16_t scope_count, site_count;
    WaitKind kind;
} WaitRow;

typedef struct {
    const Profile *profile;
    bool by_service;
    GArray *rows, *frames;
} WaitRows;

WaitRows wait_rows_make(const Profile *profile);
void wait_rows_clear(WaitRows *waits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WaitRows, wait_rows_clear)

char *wait_row_scope(const WaitRows *waits, const WaitRow *row);
/* "CALL < CALLER < ..." */
char *wait_row_site(const WaitRows *waits, const WaitRow *row);
/* All but its scope and its values. */
json_t *wait_row_json(const WaitRows *waits, const WaitRow *row);
