#include "symbolizer/batch.h"

#include <string.h>

#define FIRST_CAPACITY 256

/* The layout is Head, answers, lines, strings. A string is named by its offset. */
typedef struct {
    uint32_t line_count;
    uint32_t string_bytes;
    uint32_t build_id;
    uint32_t advice;
} Head;

typedef struct {
    uint64_t address;
    uint64_t entry;
    uint64_t line_count;
} FlatAnswer;

typedef struct {
    uint32_t function;
    uint32_t system_name;
    uint32_t file;
    uint32_t line;
    uint32_t start_line : 31, is_wrapper : 1;
} FlatLine;

typedef struct {
    const char *text;
    uint32_t offset;
} Written;

struct BatchWriter {
    GByteArray *answers; /* after room for the Head */
    GByteArray *lines;
    GByteArray *strings;
    /* Strings by their addresses, with open addressing. At most half are in use. */
    Written *written;
    size_t written_count, written_capacity;
};

BatchWriter *batch_writer_new(void)
{
    BatchWriter *writer = g_new(BatchWriter, 1);
    *writer = (BatchWriter){g_byte_array_new(),
                            g_byte_array_new(),
                            g_byte_array_new(),
                            g_new0(Written, FIRST_CAPACITY),
                            0,
                            FIRST_CAPACITY};
    g_byte_array_set_size(writer->answers, sizeof(Head));
    return writer;
}

void batch_writer_free(BatchWriter *writer)
{
    if (!writer)
        return;
    g_byte_array_unref(writer->answers);
    g_byte_array_unref(writer->lines);
    g_byte_array_unref(writer->strings);
    g_free(writer->written);
    g_free(writer);
}

static Written *find_written(const BatchWriter *writer, const char *text)
{
    for (size_t i = (uintptr_t)text * 0x9e3779b97f4a7c15ULL >> 32;; i++) {
        Written *place = &writer->written[i & (writer->written_capacity - 1)];
        if (!place->text || place->text == text)
            return place;
    }
}

static void grow_written(BatchWriter *writer)
{
    g_autofree Written *old = writer->written;
    size_t old_capacity = writer->written_capacity;
    writer->written_capacity *= 2;
    writer->written = g_new0(Written, writer->written_capacity);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].text)
            *find_written(writer, old[i].text) = old[i];
}

static uint32_t write_string(BatchWriter *writer, const char *text)
{
    Written *place = find_written(writer, text);
    if (place->text)
        return place->offset;

    uint32_t offset = writer->strings->len;
    size_t length = strnlen(text, BATCH_MAX_STRING);
    g_byte_array_append(writer->strings, (const guint8 *)text, length + 1)->data[offset + length] =
        0;
    *place = (Written){text, offset};
    if (++writer->written_count > writer->written_capacity / 2)
        grow_written(writer);
    return offset;
}

void batch_writer_add(BatchWriter *writer, const SymbolAnswer *answer)
{
    FlatAnswer flat = {answer->address, answer->entry, MIN(answer->line_count, BATCH_MAX_LINES)};
    g_byte_array_append(writer->answers, (const guint8 *)&flat, sizeof flat);
    for (size_t i = 0; i < flat.line_count; i++) {
        const SymbolLine *line = &answer->lines[i];
        FlatLine flat_line = {write_string(writer, line->function),
                              write_string(writer, line->system_name),
                              write_string(writer, line->file),
                              line->line,
                              line->start_line,
                              line->is_wrapper};
        g_byte_array_append(writer->lines, (const guint8 *)&flat_line, sizeof flat_line);
    }
}

GBytes *batch_writer_finish(BatchWriter *writer, const char *build_id, const char *advice)
{
    Head head = {.build_id = write_string(writer, build_id),
                 .advice = write_string(writer, advice)};
    head.line_count = writer->lines->len / sizeof(FlatLine);
    head.string_bytes = writer->strings->len;

    GByteArray *all = g_byte_array_ref(writer->answers);
    memcpy(all->data, &head, sizeof head);
    g_byte_array_append(all, writer->lines->data, writer->lines->len);
    g_byte_array_append(all, writer->strings->data, writer->strings->len);
    return g_byte_array_free_to_bytes(all);
}

void batch_repair_text(char *text)
{
    for (const char *bad = text; !g_utf8_validate(bad, -1, &bad);)
        *(char *)bad = '?';
    for (; *text; text++)
        if (g_ascii_iscntrl(*text))
            *text = '?';
}

typedef struct {
    char *bytes;
    size_t size;
} Strings;

/* Whether it is all printable ASCII, as nearly every name is. Looks at eight bytes at a time. */
static bool is_plain(const char *text, size_t length)
{
    const uint64_t each = UINT64_MAX / 0xff;
    uint64_t marks = 0, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        marks |= word | (word - ' ' * each) | (word + each);
    }
    for (; length > 0; text++, length--)
        marks |= (uint8_t)(*text | (*text - ' ') | (*text + 1));
    return !(marks & 0x80 * each);
}

static bool repair_strings(Strings strings)
{
    if (strings.size == 0 || strings.bytes[strings.size - 1] != '\0')
        return false;
    for (size_t at = 0, length; at < strings.size; at += length + 1) {
        length = strlen(strings.bytes + at);
        if (length > BATCH_MAX_STRING)
            return false;
        if (!is_plain(strings.bytes + at, length))
            batch_repair_text(strings.bytes + at);
    }
    return true;
}

static bool read_string(Strings strings, uint32_t offset, const char **text)
{
    if (offset >= strings.size || (offset > 0 && strings.bytes[offset - 1] != '\0'))
        return false;
    *text = strings.bytes + offset;
    return true;
}

static bool read_lines(const FlatLine *flat, size_t count, Strings strings, SymbolLine *lines)
{
    for (size_t i = 0; i < count; i++) {
        lines[i].line = flat[i].line;
        lines[i].start_line = flat[i].start_line;
        lines[i].is_wrapper = flat[i].is_wrapper;
        if (!read_string(strings, flat[i].function, &lines[i].function) ||
            !read_string(strings, flat[i].system_name, &lines[i].system_name) ||
            !read_string(strings, flat[i].file, &lines[i].file))
            return false;
    }
    return true;
}

static bool read_answers(const FlatAnswer *flat, size_t count, const SymbolLine *lines,
                         size_t lines_left, SymbolAnswer *answers)
{
    for (size_t i = 0; i < count; i++) {
        if (flat[i].line_count > MIN(lines_left, BATCH_MAX_LINES))
            return false;
        answers[i] = (SymbolAnswer){flat[i].address, flat[i].entry, lines, flat[i].line_count};
        lines += flat[i].line_count;
        lines_left -= flat[i].line_count;
    }
    return lines_left == 0;
}

SymbolBatch *batch_read(const void *data, size_t size, size_t count)
{
    const Head *head = data;
    if (size < sizeof *head || size != sizeof *head + count * sizeof(FlatAnswer) +
                                           head->line_count * sizeof(FlatLine) + head->string_bytes)
        return NULL;
    const FlatAnswer *flat_answers = (const void *)(head + 1);
    const FlatLine *flat_lines = (const void *)(flat_answers + count);

    g_autoptr(SymbolBatch) batch =
        g_malloc(sizeof *batch + count * sizeof(SymbolAnswer) +
                 head->line_count * sizeof(SymbolLine) + head->string_bytes);
    SymbolAnswer *answers = (void *)(batch + 1);
    SymbolLine *lines = (void *)(answers + count);
    Strings strings = {(char *)(lines + head->line_count), head->string_bytes};
    memcpy(strings.bytes, flat_lines + head->line_count, strings.size);
    batch->answers = answers;
    batch->count = count;

    if (!repair_strings(strings) || !read_string(strings, head->build_id, &batch->build_id) ||
        !read_string(strings, head->advice, &batch->advice) ||
        batch->build_id[strspn(batch->build_id, "0123456789abcdef")] != '\0' ||
        !read_lines(flat_lines, head->line_count, strings, lines) ||
        !read_answers(flat_answers, count, lines, head->line_count, answers))
        return NULL;
    return g_steal_pointer(&batch);
}

SymbolBatch *batch_join(SymbolBatch *const *parts, size_t count)
{
    g_autoptr(BatchWriter) writer = batch_writer_new();
    size_t answer_count = 0;
    for (size_t part = 0; part < count; part++)
        for (size_t i = 0; i < parts[part]->count; i++, answer_count++)
            batch_writer_add(writer, &parts[part]->answers[i]);

    const SymbolBatch *last = parts[count - 1];
    g_autoptr(GBytes) flat = batch_writer_finish(writer, last->build_id, last->advice);
    return batch_read(g_bytes_get_data(flat, NULL), g_bytes_get_size(flat), answer_count);
}

void symbol_batch_free(SymbolBatch *batch)
{
    g_free(batch);
}
