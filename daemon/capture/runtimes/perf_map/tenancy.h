/* What stood at each sampled address while it was being sampled. It is told a file's history in
 * order, and keeps only what concerns those addresses. Not thread-safe. */
#pragma once

#include "capture/runtimes/perf_map/calendar.h"
#include "capture/runtimes/perf_map/code_index.h"

typedef struct {
    uint64_t address;
    Stretch stretch; /* around all its samples */
} SampledAddress;

typedef struct Tenancy Tenancy;

/* The addresses are sorted, and must last until tenancy_finish. */
Tenancy *tenancy_new(const SampledAddress *addresses, size_t count);
void tenancy_free(Tenancy *tenancy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tenancy, tenancy_free)
size_t tenancy_bytes(const Tenancy *tenancy);

/* Whether the entry holds a sampled address. */
bool tenancy_wants(const Tenancy *tenancy, const CodeEntry *entry);
/* Whether the index has an entry for each. */
bool tenancy_is_covered(const Tenancy *tenancy, const CodeIndex *index);

/* The file whose entries are being told. */
typedef struct {
    /* A new GRefString, or NULL. */
    char *(*read_name)(const CodeEntry *entry, void *context);
    void *context;
    size_t max_bytes; /* of the tenancy; past this, addresses go without names */
} Teller;

/* Each edition is told from a beginning to an end. An address that the index lacks holds no code,
 * or if `has_gaps` code that is not known. */
void tenancy_begin_edition(Tenancy *tenancy, uint64_t place, const CodeIndex *index, bool has_gaps,
                           Teller teller);
/* For the addresses that were sampled before `place`: the index's entries hold only from `since`.
 */
void tenancy_date_entries(Tenancy *tenancy, uint64_t place,
                          uint64_t (*since)(const CodeEntry *, void *));
void tenancy_add(Tenancy *tenancy, uint64_t place, const CodeEntry *entry);
/* From this place on, nothing is known of the code that `is_sure` refuses, or if that is NULL of
 * any. It is asked only about entries that were sampled there. */
void tenancy_doubt(Tenancy *tenancy, uint64_t place, bool (*is_sure)(const CodeEntry *, void *));
void tenancy_end_edition(Tenancy *tenancy, uint64_t place);
/* Returns false if there was no room for all. */
bool tenancy_finish(Tenancy *tenancy);

/* The number, from 1, of the one name that the address had during the stretch; otherwise 0. */
uint32_t tenancy_find(const Tenancy *tenancy, uint64_t address, Stretch stretch);
const char *tenancy_name(const Tenancy *tenancy, uint32_t number);
