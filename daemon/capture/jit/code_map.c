#include "capture/jit/code_map.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"

#define BUFFER_BYTES (64 * KIB)
#define FINGERPRINT_BYTES 256
/* Reading a file again, for entries that found no room, gets one part in this of the time. */
#define REREAD_SHARE 200

typedef struct {
    CodeMap *map;
    JitFormat format;
    int fd;
    const CodeQuestion *question;
    bool has_dropped;
} Reading;

void code_map_clear(CodeMap *map)
{
    code_index_clear(&map->index);
    *map = (CodeMap){0};
}

static guint hash_at(const Reading *reading, uint64_t offset)
{
    char bytes[FINGERPRINT_BYTES];
    ssize_t size =
        pread(reading->fd, bytes, MIN(sizeof(bytes), reading->map->position - offset), offset);
    g_autoptr(GBytes) read = g_bytes_new_static(bytes, MAX(size, 0));
    return g_bytes_hash(read);
}

/* Covers only bytes that have been read, so appending leaves it alone. */
static guint fingerprint(const Reading *reading)
{
    return hash_at(reading, 0) * 31 + hash_at(reading, reading->map->last_offset);
}

static void settle(Reading *reading)
{
    CodeIndex *index = &reading->map->index;
    code_index_settle(index);
    if (code_index_bytes(index) <= reading->question->max_bytes)
        return;
    code_index_keep_only(index, reading->question->addresses, reading->question->count);
    reading->has_dropped = true;
}

/* Returns the kind of the record at which it stopped. */
static RecordKind take_records(Reading *reading, const char *buffer, size_t size)
{
    CodeMap *map = reading->map;
    for (size_t at = 0; at < size;) {
        JitRecord record = jit_record_parse(reading->format, map->position, buffer + at, size - at);
        if (record.kind <= RECORD_BROKEN)
            return record.kind;
        if (record.kind != RECORD_OTHER && code_index_add(&map->index, &record, map->position))
            settle(reading);
        map->last_offset = map->position;
        map->position += record.length;
        at += record.length;
    }
    return RECORD_UNFINISHED;
}

static bool read_to(Reading *reading, uint64_t end, GError **error)
{
    CodeMap *map = reading->map;
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    for (uint64_t before = UINT64_MAX; map->position < end && map->position != before;) {
        if (monotonic_ns() > reading->question->deadline_ns)
            return fail(error, "takes too long to read");
        before = map->position;
        ssize_t size = pread(reading->fd, buffer, BUFFER_BYTES, map->position);
        if (size < 0)
            return fail_errno(error, "cannot be read");
        if (take_records(reading, buffer, size) == RECORD_BROKEN)
            return fail(error, "is damaged at byte %" G_GUINT64_FORMAT, map->position);
    }
    return true;
}

static bool catch_up(Reading *reading, GError **error)
{
    CodeMap *map = reading->map;
    struct stat status;
    if (fstat(reading->fd, &status))
        return fail_errno(error, "cannot be read");
    if ((uint64_t)status.st_size > JIT_MAX_FILE_MIB * MIB) {
        code_map_clear(map);
        return fail(error, "is larger than %d MiB", JIT_MAX_FILE_MIB);
    }
    if (status.st_dev != map->device || status.st_ino != map->inode ||
        fingerprint(reading) != map->fingerprint)
        code_map_clear(map);

    bool is_at_end = read_to(reading, status.st_size, error);
    settle(reading);
    map->device = status.st_dev;
    map->inode = status.st_ino;
    map->fingerprint = fingerprint(reading);
    return is_at_end;
}

/* The file may have changed since the entry was made. Only jitdump's code can have moved. */
static char *read_name(const Reading *reading, const CodeEntry *entry)
{
    char bytes[JIT_RECORD_BYTES];
    ssize_t size = pread(reading->fd, bytes, sizeof(bytes), entry->offset);
    JitRecord record = jit_record_parse(reading->format, entry->offset, bytes, MAX(size, 0));
    if (record.kind != RECORD_CODE || record.size != entry->size ||
        (record.start != entry->start && reading->format != JIT_DUMP))
        return NULL;
    return g_ref_string_new_len(record.name, MIN(record.name_length, JIT_MAX_NAME_BYTES));
}

static void find_names(const Reading *reading)
{
    const CodeQuestion *question = reading->question;
    const CodeEntry *named = NULL;
    char *name = NULL;
    for (size_t i = 0; i < question->count; i++) {
        const CodeEntry *entry = code_index_find(&reading->map->index, question->addresses[i]);
        if (!entry || question->names[i])
            continue;
        if (entry != named)
            name = question->names[i] = read_name(reading, named = entry);
        else if (name)
            question->names[i] = g_ref_string_acquire(name);
    }
}

static bool lacks_entries(const Reading *reading)
{
    const CodeQuestion *question = reading->question;
    for (size_t i = 0; reading->map->reread_after_ns && i < question->count; i++)
        if (!question->names[i] && !code_index_find(&reading->map->index, question->addresses[i]))
            return true;
    return false;
}

bool code_map_answer(CodeMap *map, JitFormat format, int fd, const CodeQuestion *question,
                     GError **error)
{
    Reading reading = {map, format, fd, question, false};
    int64_t began_ns = monotonic_ns();
    if (began_ns >= map->reread_after_ns && lacks_entries(&reading))
        code_map_clear(map);
    bool is_current = catch_up(&reading, error);
    bool has_lost_names = lacks_entries(&reading);
    if (reading.has_dropped && !map->reread_after_ns)
        map->reread_after_ns = began_ns + (monotonic_ns() - began_ns) * REREAD_SHARE;
    if (!is_current)
        return false;
    find_names(&reading);
    return !has_lost_names || fail(error, "has too many entries: raise memory in [limits]");
}
