#include "capture/runtimes/perf_map/edition.h"

#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "capture/runtimes/perf_map/code_bytes.h"
#include "profile/table.h"

#define BUFFER_BYTES (64 * KIB)
#define FINGERPRINT_PARTS 8
#define FINGERPRINT_PART_BYTES 256
/* Reading a file again, for entries that found no room, gets one part in this of the time. */
#define REREAD_SHARE 200
/* The C library writes a full buffer in multiples of this. */
#define WRITER_BLOCK_BYTES 4096

/* A pass over records. */
typedef struct {
    Edition *edition;
    const EditionFile *file;
    uint64_t position, time_ns; /* of the next record, and of the last */
    CodeIndex *index;           /* takes the entries, unless it is NULL */
    size_t max_bytes;           /* of that */
    const Tenancy *wanted;
    bool has_dropped;

    Tenancy *tenancy; /* is told of them, unless it is NULL */
    uint32_t number;
} Reading;

void edition_clear(Edition *edition)
{
    g_free(edition->copy);
    code_index_clear(&edition->index);
    *edition = (Edition){0};
}

void edition_give_up(Edition *edition)
{
    edition_clear(edition);
    edition->reread_after_ns = INT64_MAX;
}

size_t edition_bytes(const Edition *edition)
{
    return sizeof(*edition) + (edition->copy ? edition->size : 0) +
           code_index_bytes(&edition->index);
}

static uint64_t take_fingerprint(int fd, uint64_t size)
{
    char bytes[FINGERPRINT_PARTS][FINGERPRINT_PART_BYTES] = {0};
    size_t part = MIN(size, FINGERPRINT_PART_BYTES);
    for (int i = 0; i < FINGERPRINT_PARTS; i++)
        if (pread(fd, bytes[i], part, (size - part) * i / (FINGERPRINT_PARTS - 1)) < 0)
            break;
    return hash_bytes((char *)bytes, sizeof(bytes));
}

bool edition_is_in(const Edition *edition, int fd, uint64_t size)
{
    if (size < edition->size)
        return false;
    if (!edition->copy)
        return take_fingerprint(fd, edition->size) == edition->fingerprint;
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    for (uint64_t at = 0; at < edition->size; at += BUFFER_BYTES) {
        ssize_t part = MIN(BUFFER_BYTES, edition->size - at);
        if (pread(fd, buffer, part, at) != part || memcmp(buffer, edition->copy + at, part) != 0)
            return false;
    }
    return true;
}

void edition_grow(Edition *edition, int fd, uint64_t size, size_t max_copy)
{
    ssize_t more = size - edition->size;
    bool is_copied = (edition->copy || !edition->size) && size <= max_copy;
    if (is_copied) {
        edition->copy = g_realloc(edition->copy, size + 1);
        is_copied = pread(fd, edition->copy + edition->size, more, edition->size) == more;
    }
    if (!is_copied) {
        g_clear_pointer(&edition->copy, g_free);
        edition->fingerprint = take_fingerprint(fd, size);
    }
    edition->first_size = edition->first_size ?: size;
    edition->size = size;
}

static ssize_t read_at(const Reading *reading, char *bytes, size_t size, uint64_t offset)
{
    const Edition *edition = reading->edition;
    size = MIN(size, edition->size - MIN(offset, edition->size));
    if (!edition->copy)
        return size ? pread(reading->file->fd, bytes, size, offset) : 0;
    memcpy(bytes, edition->copy + MIN(offset, edition->size), size);
    return size;
}

static bool is_readable(const Edition *edition, const EditionFile *file)
{
    return edition->copy || file->fd >= 0;
}

static uint64_t hash_name(const JitRecord *record)
{
    return hash_bytes(record->name, MIN(record->name_length, JIT_MAX_NAME_BYTES)) | 1;
}

/* Of unknown code that has moved there is only this record, which hides the old name. */
static CodeEntry make_entry(const Reading *reading, const JitRecord *record)
{
    CodeEntry entry = {record->start, .size = record->size, .offset = reading->position};
    if (record->kind == RECORD_CODE) {
        entry.name_hash = hash_name(record);
        return entry;
    }
    const CodeEntry *moved = code_index_find_start(reading->index, record->old_start);
    if (!moved && !reading->has_dropped)
        moved = code_index_find_start(&reading->edition->index, record->old_start);
    if (moved && moved->size == entry.size) {
        entry.offset = moved->offset;
        entry.name_hash = moved->name_hash;
    }
    return entry;
}

static bool is_wanted(const CodeEntry *entry, const void *tenancy)
{
    return tenancy && tenancy_wants(tenancy, entry);
}

static void settle(Reading *reading)
{
    code_index_settle(reading->index);
    reading->edition->reuses_addresses |= reading->index->has_replaced;
    if (code_index_bytes(reading->index) <= reading->max_bytes)
        return;
    code_index_keep_only(reading->index, is_wanted, reading->wanted);
    if (code_index_bytes(reading->index) > reading->max_bytes)
        code_index_keep_only(reading->index, is_wanted, NULL);
    reading->has_dropped = true;
}

static uint64_t place_reached(const Reading *reading)
{
    return reading->file->has_times ? reading->time_ns : PLACE(reading->number, reading->position);
}

static void take_record(Reading *reading, const JitRecord *record)
{
    bool is_code = record->kind != RECORD_OTHER;
    CodeEntry entry = is_code ? make_entry(reading, record) : (CodeEntry){0};
    reading->position += record->length;
    if (!is_code)
        return;
    reading->time_ns = MAX(reading->time_ns, record->time_ns);
    if (reading->tenancy && reading->index) {
        const CodeEntry *old = code_index_find(&reading->edition->index, entry.start);
        reading->edition->reuses_addresses |= old && old->name_hash != entry.name_hash;
    }
    if (reading->tenancy)
        tenancy_add(reading->tenancy, place_reached(reading), &entry);
    if (reading->index && code_index_add(reading->index, entry))
        settle(reading);
}

/* Takes the records that end by `end`. */
static bool read_to(Reading *reading, uint64_t end, GError **error)
{
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    for (uint64_t first = UINT64_MAX; reading->position < end && reading->position != first;) {
        if (monotonic_ns() > reading->file->deadline_ns)
            return fail(error, "takes too long to read");
        first = reading->position;
        ssize_t size = read_at(reading, buffer, MIN(BUFFER_BYTES, end - first), first);
        if (size < 0)
            return fail_errno(error, "cannot be read");
        for (uint64_t at; (at = reading->position - first) < (size_t)size;) {
            JitRecord record =
                jit_record_parse(reading->file->format, reading->position, buffer + at, size - at);
            if (record.kind == RECORD_BROKEN)
                return fail(error, "is damaged at byte %" G_GUINT64_FORMAT, reading->position);
            if (record.kind == RECORD_UNFINISHED)
                break;
            take_record(reading, &record);
        }
    }
    return true;
}

bool edition_index(Edition *edition, const EditionFile *file, uint64_t size, size_t max_bytes,
                   const Tenancy *tenancy, GError **error)
{
    if (!is_readable(edition, file))
        return true;
    int64_t began_ns = monotonic_ns();
    if (tenancy && edition->reread_after_ns && began_ns >= edition->reread_after_ns &&
        !tenancy_is_covered(tenancy, &edition->index)) {
        code_index_clear(&edition->index);
        edition->indexed = edition->indexed_time_ns = edition->reread_after_ns = 0;
    }
    Reading reading = {edition,         file,      edition->indexed, edition->indexed_time_ns,
                       &edition->index, max_bytes, .wanted = tenancy};
    bool is_done = read_to(&reading, size, error);
    settle(&reading);
    edition->indexed = reading.position;
    edition->indexed_time_ns = reading.time_ns;
    if (reading.has_dropped && !edition->reread_after_ns)
        edition->reread_after_ns =
            began_ns + (tenancy ? (monotonic_ns() - began_ns) * REREAD_SHARE : 0);
    return is_done;
}

/* The file may have changed since the entry was made. Only jitdump's code can have moved. */
static JitRecord read_record(const Reading *reading, const CodeEntry *entry,
                             char bytes[JIT_RECORD_BYTES])
{
    ssize_t size = read_at(reading, bytes, JIT_RECORD_BYTES, entry->offset);
    JitRecord record = jit_record_parse(reading->file->format, entry->offset, bytes, MAX(size, 0));
    if (record.kind != RECORD_CODE || hash_name(&record) != entry->name_hash ||
        (record.start != entry->start && reading->file->format != JIT_DUMP))
        record.kind = RECORD_OTHER;
    return record;
}

static char *read_name(const CodeEntry *entry, void *reading)
{
    char bytes[JIT_RECORD_BYTES];
    JitRecord record = read_record(reading, entry, bytes);
    if (record.kind != RECORD_CODE)
        return NULL;
    return g_ref_string_new_len(record.name, MIN(record.name_length, JIT_MAX_NAME_BYTES));
}

/* Once the process has gone, all that speaks for an entry is that none was ever replaced. */
static bool is_still_in_memory(const CodeEntry *entry, void *context)
{
    const Reading *reading = context;
    char logged[JIT_RECORD_BYTES], live[JIT_RECORD_BYTES];
    JitRecord record = read_record(reading, entry, logged);
    ssize_t size = -1;
    if (record.kind == RECORD_CODE && record.length > record.size)
        size = read_at(reading, logged, MIN(record.size, sizeof(logged)),
                       entry->offset + JIT_DUMP_CODE_AT(&record));
    if (size <= 0 || pread(reading->file->memory_fd, live, size, entry->start) != size)
        return !reading->edition->reuses_addresses;
    return code_bytes_match(logged, live, size);
}

/* A jitdump file's writer may hold its latest records back for as long as it generates no more. */
static bool has_records_pending(const Reading *reading)
{
    uint64_t size = reading->edition->size;
    return reading->file->has_times && (reading->position != size || !(size % WRITER_BLOCK_BYTES));
}

/* When the code of an entry in the index came to its address, at the latest. Only a wait can be
 * older than the index, and the code that it began in may since have moved and made way for this.
 */
static uint64_t arrival(const CodeEntry *entry, void *context)
{
    const Reading *reading = context;
    char bytes[JIT_RECORD_BYTES];
    JitRecord record = read_record(reading, entry, bytes);
    return record.start == entry->start ? record.time_ns : reading->edition->indexed_time_ns;
}

bool edition_tell(Edition *edition, const EditionFile *file, uint32_t number, size_t max_bytes,
                  Tenancy *tenancy, GError **error)
{
    /* It tells what has moved, which only jitdump's code does. */
    CodeIndex recent = {0};
    size_t recent_bytes = file->format == JIT_DUMP ? max_bytes / 4 : 0;
    Reading reading = {edition,
                       file,
                       edition->indexed,
                       edition->indexed_time_ns,
                       file->format == JIT_DUMP ? &recent : NULL,
                       recent_bytes,
                       tenancy,
                       .tenancy = tenancy,
                       .number = number};
    tenancy_begin_edition(tenancy, file->has_times ? 0 : PLACE(number, 0), &edition->index,
                          edition->reread_after_ns,
                          (Teller){read_name, &reading, max_bytes - recent_bytes});
    if (file->has_times)
        tenancy_date_entries(tenancy, edition->indexed_time_ns, arrival);
    bool is_done = !is_readable(edition, file) || read_to(&reading, edition->size, error);
    if (reading.index)
        settle(&reading);
    code_index_clear(&recent);

    if (!is_readable(edition, file) && edition->indexed < edition->size)
        tenancy_doubt(tenancy, place_reached(&reading) + 1, NULL);
    else if (is_done && has_records_pending(&reading))
        tenancy_doubt(tenancy, place_reached(&reading), is_still_in_memory);
    tenancy_end_edition(tenancy, file->has_times ? UINT64_MAX : PLACE(number + 1, 0));
    return is_done;
}
