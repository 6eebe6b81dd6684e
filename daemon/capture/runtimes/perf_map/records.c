#include "capture/runtimes/perf_map/records.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* A jitdump file is in the byte order of the process that writes it. */
#define DUMP_MAGIC 0x4a695444

enum {
    DUMP_CODE_LOAD,
    DUMP_CODE_MOVE,
};

typedef struct {
    uint32_t magic, version, length, machine, padding, pid;
    uint64_t timestamp, flags;
} DumpHeader;

typedef struct {
    uint32_t type, length;
    uint64_t timestamp;
} DumpPrefix;

/* The name and the code follow. */
typedef struct {
    DumpPrefix prefix;
    uint32_t pid, tid;
    uint64_t vma, start, size, index;
} DumpLoad;

typedef struct {
    DumpPrefix prefix;
    uint32_t pid, tid;
    uint64_t vma, old_start, start, size, index;
} DumpMove;

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* A hexadecimal number, with or without "0x", and the blanks that must follow it. */
static bool take_field(const char **at, const char *end, uint64_t *value)
{
    const char *first = *at;
    if (end - first > 2 && first[0] == '0' && (first[1] == 'x' || first[1] == 'X'))
        first += 2;
    const char *digit = first;
    for (*value = 0; digit < end && g_ascii_isxdigit(*digit) && !(*value >> 60); digit++)
        *value = *value << 4 | g_ascii_xdigit_value(*digit);
    *at = skip_blanks(digit, end);
    return digit > first && *at > digit;
}

/* "START SIZE name". What an overlong line has left over is read as a line of garbage. */
static JitRecord parse_line(const char *data, size_t size)
{
    const char *newline = memchr(data, '\n', size);
    if (!newline && size < JIT_RECORD_BYTES)
        return (JitRecord){.kind = RECORD_UNFINISHED};

    const char *end = newline ?: data + size;
    JitRecord record = {RECORD_OTHER, .length = end - data + !!newline};
    while (end > data && g_ascii_isspace(end[-1]))
        end--;
    record.name = skip_blanks(data, end);
    if (take_field(&record.name, end, &record.start) && take_field(&record.name, end, &record.size))
        record.kind = RECORD_CODE;
    record.name_length = strnlen(record.name, end - record.name);
    return record;
}

static JitRecord parse_dump_header(const char *data, size_t size)
{
    DumpHeader header;
    if (size < sizeof(header))
        return (JitRecord){.kind = RECORD_UNFINISHED};
    memcpy(&header, data, sizeof(header));
    bool is_valid = header.magic == DUMP_MAGIC && header.length >= sizeof(header);
    return (JitRecord){is_valid ? RECORD_OTHER : RECORD_BROKEN, .length = header.length};
}

static JitRecord parse_dump_record(const char *data, size_t size)
{
    union {
        DumpPrefix prefix;
        DumpLoad load;
        DumpMove move;
    } head = {0};
    if (size < sizeof(head.prefix))
        return (JitRecord){.kind = RECORD_UNFINISHED};
    memcpy(&head, data, MIN(size, sizeof(head)));
    uint32_t length = head.prefix.length;
    if (length < sizeof(head.prefix))
        return (JitRecord){.kind = RECORD_BROKEN};
    if (size < MIN(length, JIT_RECORD_BYTES))
        return (JitRecord){.kind = RECORD_UNFINISHED};

    JitRecord record = {RECORD_OTHER, length, .time_ns = head.prefix.timestamp};
    if (head.prefix.type == DUMP_CODE_MOVE && length >= sizeof(head.move)) {
        record.kind = RECORD_MOVE;
        record.start = head.move.start;
        record.size = head.move.size;
        record.old_start = head.move.old_start;
    } else if (head.prefix.type == DUMP_CODE_LOAD && length > sizeof(head.load)) {
        record.kind = RECORD_CODE;
        record.start = head.load.start;
        record.size = head.load.size;
        record.name = data + sizeof(head.load);
        record.name_length = strnlen(record.name, MIN(size, length) - sizeof(head.load));
    }
    return record;
}

static bool is_plausible(const JitRecord *record)
{
    return record->size && record->size <= JIT_MAX_CODE_BYTES &&
           !(record->start >> JIT_ADDRESS_BITS) &&
           (record->kind == RECORD_MOVE || record->name_length);
}

JitRecord jit_record_parse(JitFormat format, uint64_t offset, const char *data, size_t size)
{
    size = MIN(size, JIT_RECORD_BYTES);
    JitRecord record = format == JIT_PERF_MAP ? parse_line(data, size)
                       : offset               ? parse_dump_record(data, size)
                                              : parse_dump_header(data, size);
    if (record.kind >= RECORD_CODE && !is_plausible(&record))
        record.kind = RECORD_OTHER;
    return record;
}
