#include "symbolizer/names/known_names.h"

#include <string.h>

#include "symbolizer/names/bisect.h"
#include "symbolizer/names/demangle.h"

#define NO_FRAME UINT32_MAX
/* What malloc and a hash table add to each string. */
#define STRING_OVERHEAD 48

typedef struct {
    uint64_t low;
    uint32_t length : 31;
    uint32_t named : 1;
    uint32_t value; /* the innermost frame; if not named, how far back the unwind entry starts */
} Span;

/* Neighbouring spans mostly differ in their innermost frame alone, and share the rest. */
typedef struct {
    uint32_t caller;
    uint32_t name;
    uint32_t file;
    uint32_t line;
} Frame;

typedef struct {
    char *raw;
    char *shown; /* may be `raw` itself */
} Text;

struct KnownNames {
    bool full_names;
    GArray *spans;
    size_t sorted_count;
    GArray *frames;
    GArray *texts;
    GHashTable *text_numbers;
    size_t text_bytes;
    uint32_t last_chain[BATCH_MAX_LINES];
};

static void text_clear(void *data)
{
    Text *text = data;
    if (text->shown != text->raw)
        g_free(text->shown);
    g_free(text->raw);
}

KnownNames *known_names_new(bool full_names)
{
    KnownNames *known = g_new(KnownNames, 1);
    *known = (KnownNames){
        .full_names = full_names,
        .spans = g_array_new(false, false, sizeof(Span)),
        .frames = g_array_new(false, false, sizeof(Frame)),
        .texts = g_array_new(false, false, sizeof(Text)),
        .text_numbers = g_hash_table_new(g_str_hash, g_str_equal),
    };
    g_array_set_clear_func(known->texts, text_clear);
    return known;
}

void known_names_free(KnownNames *known)
{
    if (!known)
        return;
    g_array_unref(known->spans);
    g_array_unref(known->frames);
    g_array_unref(known->texts);
    g_hash_table_unref(known->text_numbers);
    g_free(known);
}

static uint32_t intern(KnownNames *known, const char *raw, bool mangled)
{
    g_autofree char *cut = NULL;
    if (strnlen(raw, DEMANGLE_MAX_NAME) == DEMANGLE_MAX_NAME)
        raw = cut = g_strndup(raw, DEMANGLE_MAX_NAME);
    void *number;
    if (g_hash_table_lookup_extended(known->text_numbers, raw, NULL, &number))
        return GPOINTER_TO_UINT(number);

    Text text = {.raw = g_strdup(raw)};
    g_autofree char *shown = mangled ? demangle(raw, known->full_names) : NULL;
    text.shown = shown && *shown && !g_str_equal(shown, raw) ? g_steal_pointer(&shown) : text.raw;
    known->text_bytes += STRING_OVERHEAD + strlen(raw);
    if (text.shown != text.raw)
        known->text_bytes += strlen(text.shown);

    g_hash_table_insert(known->text_numbers, text.raw, GUINT_TO_POINTER(known->texts->len));
    g_array_append_val(known->texts, text);
    return known->texts->len - 1;
}

static uint32_t add_frames(KnownNames *known, const SymbolLine *lines, size_t count)
{
    uint32_t caller = NO_FRAME;
    for (size_t i = 0; i < MIN(count, BATCH_MAX_LINES); i++) {
        Frame frame = {caller, intern(known, lines[i].system_name, !lines[i].function),
                       intern(known, lines[i].file, false), lines[i].line};
        uint32_t *last = &known->last_chain[i];
        if (*last >= known->frames->len ||
            memcmp(&frame, &g_array_index(known->frames, Frame, *last), sizeof frame) != 0) {
            *last = known->frames->len;
            g_array_append_val(known->frames, frame);
        }
        caller = *last;
    }
    return caller;
}

void known_names_add(KnownNames *known, uint64_t low, uint64_t high, const SymbolLine *lines,
                     size_t count)
{
    Span span = {low, high - low, true, add_frames(known, lines, count)};
    if (known->spans->len > known->sorted_count) {
        Span *last = &g_array_index(known->spans, Span, known->spans->len - 1);
        if (last->named && last->value == span.value && last->low + last->length == low &&
            high - last->low <= INT32_MAX) {
            last->length += span.length;
            return;
        }
    }
    g_array_append_val(known->spans, span);
}

void known_names_add_unnamed(KnownNames *known, uint64_t low, uint64_t high, uint64_t entry)
{
    Span span = {low, high - low, false, MIN(low - entry, UINT32_MAX)};
    g_array_append_val(known->spans, span);
}

static int compare_spans(const void *a, const void *b)
{
    uint64_t left = ((const Span *)a)->low, right = ((const Span *)b)->low;
    return (left > right) - (left < right);
}

void known_names_commit(KnownNames *known)
{
    if (known->sorted_count < known->spans->len)
        g_array_sort(known->spans, compare_spans);
    known->sorted_count = known->spans->len;
}

static size_t spans_up_to(const KnownNames *known, uint64_t address)
{
    return COUNT_WHILE(i, known->sorted_count, g_array_index(known->spans, Span, i).low <= address);
}

bool known_names_find_gap(const KnownNames *known, uint64_t address, uint64_t *low, uint64_t *high)
{
    size_t next = spans_up_to(known, address);
    if (next > 0) {
        const Span *before = &g_array_index(known->spans, Span, next - 1);
        if (address - before->low < before->length)
            return false;
        *low = MAX(*low, before->low + before->length);
    }
    if (next < known->sorted_count)
        *high = MIN(*high, g_array_index(known->spans, Span, next).low);
    return true;
}

bool known_names_find(const KnownNames *known, uint64_t address, SymbolAnswer *answer,
                      SymbolLine room[BATCH_MAX_LINES])
{
    size_t next = spans_up_to(known, address);
    const Span *span = next ? &g_array_index(known->spans, Span, next - 1) : NULL;
    if (!span || address - span->low >= span->length)
        return false;

    SymbolLine *line = room + BATCH_MAX_LINES;
    for (uint32_t number = span->named ? span->value : NO_FRAME; number != NO_FRAME;) {
        const Frame *frame = &g_array_index(known->frames, Frame, number);
        const Text *name = &g_array_index(known->texts, Text, frame->name);
        *--line = (SymbolLine){name->shown, name->raw,
                               g_array_index(known->texts, Text, frame->file).raw, frame->line};
        number = frame->caller;
    }
    *answer = (SymbolAnswer){address, span->named ? address : span->low - span->value, line,
                             room + BATCH_MAX_LINES - line};
    return true;
}

size_t known_names_bytes(const KnownNames *known)
{
    return sizeof *known + known->spans->len * sizeof(Span) + known->frames->len * sizeof(Frame) +
           known->texts->len * sizeof(Text) + known->text_bytes;
}
