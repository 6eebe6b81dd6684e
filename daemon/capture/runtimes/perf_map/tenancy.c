#include "capture/runtimes/perf_map/tenancy.h"

#include "profile/table.h"
#include "symbolizer/bisect.h"

/* What malloc and a GRefString add to a name. */
#define NAME_OVERHEAD_BYTES 48

enum {
    NO_CODE = 0,
    UNKNOWN_CODE = UINT32_MAX,
};

/* An address has this name from this place up to its next period. */
typedef struct {
    uint64_t address, since;
    uint32_t name; /* its number, NO_CODE or UNKNOWN_CODE */
} Period;

typedef struct {
    uint64_t hash;
    char *text; /* NULL while no edition that can still be read has had it */
} Name;

/* What is at an address at the place that the telling has reached. */
typedef struct {
    CodeEntry entry; /* of size 0 for no code; without a name's hash for code that is not known */
    uint64_t since;
    uint32_t last_name; /* of its last period */
} Slot;

struct Tenancy {
    GArray *periods;
    Table names;
    size_t text_bytes;

    /* Until it is finished. */
    const SampledAddress *addresses;
    Slot *slots;
    size_t count;
    Teller teller;
    bool is_full;
};

Tenancy *tenancy_new(const SampledAddress *addresses, size_t count)
{
    Tenancy *tenancy = g_new(Tenancy, 1);
    *tenancy = (Tenancy){g_array_new(false, false, sizeof(Period)),
                         table_make(sizeof(uint64_t), sizeof(Name)), .addresses = addresses,
                         .slots = g_new0(Slot, count), .count = count};
    return tenancy;
}

static Name *name_at(const Tenancy *tenancy, uint32_t number)
{
    return table_at(&tenancy->names, number - 1);
}

void tenancy_free(Tenancy *tenancy)
{
    if (!tenancy)
        return;
    for (uint32_t number = 1; number <= tenancy->names.count; number++)
        g_clear_pointer(&name_at(tenancy, number)->text, g_ref_string_release);
    table_clear(&tenancy->names);
    g_array_unref(tenancy->periods);
    g_free(tenancy->slots);
    g_free(tenancy);
}

/* Even a full one takes a last period for each address. */
size_t tenancy_bytes(const Tenancy *tenancy)
{
    return tenancy->count * (sizeof(Slot) + sizeof(Period)) +
           tenancy->periods->len * sizeof(Period) + table_bytes(&tenancy->names) +
           tenancy->text_bytes;
}

/* The first sampled address that is not below this one. */
static size_t find_address(const Tenancy *tenancy, uint64_t address)
{
    return COUNT_WHILE(i, tenancy->count, tenancy->addresses[i].address < address);
}

bool tenancy_wants(const Tenancy *tenancy, const CodeEntry *entry)
{
    size_t first = find_address(tenancy, entry->start);
    return first < tenancy->count && tenancy->addresses[first].address < code_entry_end(entry);
}

bool tenancy_is_covered(const Tenancy *tenancy, const CodeIndex *index)
{
    for (size_t i = 0; i < tenancy->count; i++)
        if (!code_index_find(index, tenancy->addresses[i].address))
            return false;
    return true;
}

static void read_text(Tenancy *tenancy, Name *name, const CodeEntry *entry)
{
    if (!name->text && (name->text = tenancy->teller.read_name(entry, tenancy->teller.context)))
        tenancy->text_bytes += strlen(name->text) + NAME_OVERHEAD_BYTES;
}

static uint32_t number_name(Tenancy *tenancy, const CodeEntry *entry)
{
    if (!entry->size || !entry->name_hash)
        return entry->size ? UNKNOWN_CODE : NO_CODE;
    uint32_t number = table_intern(&tenancy->names, &entry->name_hash) + 1;
    read_text(tenancy, name_at(tenancy, number), entry);
    return number;
}

/* What the slot holds ends at `place`. It becomes a period if the address was sampled meanwhile. */
static void close_slot(Tenancy *tenancy, size_t i, uint64_t place)
{
    Slot *slot = &tenancy->slots[i];
    Stretch sampled = tenancy->addresses[i].stretch;
    if (place <= slot->since || place <= sampled.first || slot->since > sampled.last)
        return;
    tenancy->is_full |= tenancy_bytes(tenancy) > tenancy->teller.max_bytes;
    uint32_t name = tenancy->is_full ? UNKNOWN_CODE : number_name(tenancy, &slot->entry);
    if (name == slot->last_name)
        return;
    g_array_append_vals(tenancy->periods,
                        &(Period){tenancy->addresses[i].address, slot->since, name}, 1);
    slot->last_name = name;
}

static void set_slot(Tenancy *tenancy, size_t i, uint64_t place, CodeEntry entry)
{
    close_slot(tenancy, i, place);
    tenancy->slots[i].entry = entry;
    tenancy->slots[i].since = place;
}

static CodeEntry unknown_code(const Tenancy *tenancy, size_t i)
{
    return (CodeEntry){.start = tenancy->addresses[i].address, .size = 1};
}

void tenancy_begin_edition(Tenancy *tenancy, uint64_t place, const CodeIndex *index, bool has_gaps,
                           Teller teller)
{
    tenancy->teller = teller;
    for (size_t i = 0; i < tenancy->count; i++) {
        const CodeEntry *entry = code_index_find(index, tenancy->addresses[i].address);
        Slot *slot = &tenancy->slots[i];
        slot->entry = entry ? *entry : has_gaps ? unknown_code(tenancy, i) : (CodeEntry){0};
        slot->since = place;
    }
}

void tenancy_date_entries(Tenancy *tenancy, uint64_t place,
                          uint64_t (*since)(const CodeEntry *, void *))
{
    for (size_t i = 0; i < tenancy->count; i++) {
        Slot *slot = &tenancy->slots[i];
        if (slot->entry.name_hash && tenancy->addresses[i].stretch.first < place)
            slot->since = since(&slot->entry, tenancy->teller.context);
    }
}

static bool overlaps(const Slot *slot, const CodeEntry *entry)
{
    return slot->entry.start < code_entry_end(entry) && entry->start < code_entry_end(&slot->entry);
}

/* The rest of the code that it overlaps is gone too. */
void tenancy_add(Tenancy *tenancy, uint64_t place, const CodeEntry *entry)
{
    size_t first = find_address(tenancy, entry->start), i = first;
    for (; i < tenancy->count && tenancy->addresses[i].address < code_entry_end(entry); i++)
        set_slot(tenancy, i, place, *entry);
    for (; i < tenancy->count && overlaps(&tenancy->slots[i], entry); i++)
        set_slot(tenancy, i, place, (CodeEntry){0});
    while (first > 0 && overlaps(&tenancy->slots[first - 1], entry))
        set_slot(tenancy, --first, place, (CodeEntry){0});
}

void tenancy_doubt(Tenancy *tenancy, uint64_t place, bool (*is_sure)(const CodeEntry *, void *))
{
    CodeEntry asked = {0};
    bool answer = false;
    for (size_t i = 0; i < tenancy->count; i++) {
        const CodeEntry *entry = &tenancy->slots[i].entry;
        if (tenancy->addresses[i].stretch.last < place || (is_sure && !entry->name_hash))
            continue;
        if (is_sure && (entry->start != asked.start || !asked.size)) {
            asked = *entry;
            answer = is_sure(entry, tenancy->teller.context);
        }
        if (!answer)
            set_slot(tenancy, i, place, unknown_code(tenancy, i));
    }
}

/* An earlier edition, which is gone, may have had the same names. */
void tenancy_end_edition(Tenancy *tenancy, uint64_t place)
{
    for (size_t i = 0; i < tenancy->count; i++) {
        const CodeEntry *entry = &tenancy->slots[i].entry;
        uint32_t id;
        if (table_find(&tenancy->names, &entry->name_hash, &id) &&
            tenancy_bytes(tenancy) <= tenancy->teller.max_bytes)
            read_text(tenancy, name_at(tenancy, id + 1), entry);
        close_slot(tenancy, i, place);
    }
}

static int compare_periods(const void *a, const void *b)
{
    const Period *x = a, *y = b;
    return x->address != y->address ? (x->address > y->address ? 1 : -1)
                                    : (x->since > y->since) - (x->since < y->since);
}

bool tenancy_finish(Tenancy *tenancy)
{
    g_clear_pointer(&tenancy->slots, g_free);
    tenancy->count = 0;
    g_array_sort(tenancy->periods, compare_periods);
    return !tenancy->is_full;
}

/* The number of periods that begin at or before that one. */
static size_t count_up_to(const Tenancy *tenancy, Period period)
{
    const GArray *periods = tenancy->periods;
    return COUNT_WHILE(i, periods->len,
                       compare_periods(&g_array_index(periods, Period, i), &period) <= 0);
}

static uint32_t find_only_name(const Tenancy *tenancy, uint64_t address, Stretch stretch)
{
    uint32_t found = NO_CODE;
    for (size_t i = count_up_to(tenancy, (Period){.address = address, .since = stretch.last});
         stretch.first <= stretch.last && i--;) {
        const Period *period = &g_array_index(tenancy->periods, Period, i);
        if (period->address != address)
            break;
        if (period->name == UNKNOWN_CODE || (found && period->name && period->name != found))
            return 0;
        found = found ?: period->name;
        if (period->since <= stretch.first)
            break;
    }
    return found && name_at(tenancy, found)->text ? found : 0;
}

static bool is_listed(const Tenancy *tenancy, uint64_t address, uint32_t edition)
{
    uint64_t end = PLACE(edition, UINT32_MAX);
    return find_only_name(tenancy, address, (Stretch){end, end, false});
}

uint32_t tenancy_find(const Tenancy *tenancy, uint64_t address, Stretch stretch)
{
    if (stretch.needs_both && !(is_listed(tenancy, address, PLACE_EDITION(stretch.first)) &&
                                is_listed(tenancy, address, PLACE_EDITION(stretch.last))))
        return 0;
    return find_only_name(tenancy, address, stretch);
}

const char *tenancy_name(const Tenancy *tenancy, uint32_t number)
{
    return name_at(tenancy, number)->text;
}
