#include "symbolizer/names/known_names.h"

#include <stdlib.h>
#include <string.h>

#include "symbolizer/bisect.h"
#include "symbolizer/names/demangle.h"

#define NO_FRAME 0
#define MAX_LINE ((1 << 28) - 1)
#define CHUNK_BYTES 1024
/* What the hash table adds to each string. */
#define STRING_OVERHEAD 32

typedef struct {
    uint64_t low;
    uint32_t length : 31;
    uint32_t named : 1;
    uint32_t value; /* its first run; if not named, how far back the unwind entry starts */
} Span;

/* Code with one line and one innermost frame. There is one for every ten bytes or so. A span's runs
 * follow each other, and only its first starts at 0. */
typedef struct {
    uint64_t start : 8;
    uint64_t line : 28;
    uint64_t frame : 28;
} Run;

/* A function or an inlined call, which all its runs share. */
typedef struct {
    uint32_t caller;
    uint32_t call_line; /* in the caller */
    uint32_t name;
    uint32_t file;
    uint32_t start_line : 31, is_wrapper : 1;
} Frame;

typedef struct {
    char *raw;
    char *shown; /* may be `raw` itself */
} Text;

struct KnownNames {
    bool full_names;
    GArray *spans;
    size_t sorted_count;
    GArray *runs;
    GArray *frames; /* the first is NO_FRAME */
    GArray *texts;
    GStringChunk *strings; /* together, or each would pin a page among those that libdw frees */
    GHashTable *text_numbers;
    size_t text_bytes;
    GArray *functions;
};

/* Guesses at what is added next. Each is checked before it is used, so all files can share them. */
static uint32_t recent_frames[4096];            /* by their hash */
static uint32_t last_texts[BATCH_MAX_LINES][2]; /* the name and the file at each depth */

KnownNames *known_names_new(bool full_names)
{
    KnownNames *known = g_new(KnownNames, 1);
    *known = (KnownNames){
        .full_names = full_names,
        .spans = g_array_new(false, false, sizeof(Span)),
        .runs = g_array_new(false, false, sizeof(Run)),
        .frames = g_array_set_size(g_array_new(false, true, sizeof(Frame)), 1),
        .texts = g_array_new(false, false, sizeof(Text)),
        .strings = g_string_chunk_new(CHUNK_BYTES),
        .functions = g_array_new(false, false, sizeof(uint64_t[2])),
        .text_numbers = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return known;
}

void known_names_free(KnownNames *known)
{
    if (!known)
        return;
    g_array_unref(known->spans);
    g_array_unref(known->runs);
    g_array_unref(known->frames);
    g_array_unref(known->texts);
    g_array_unref(known->functions);
    g_string_chunk_free(known->strings);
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

    Text text = {.raw = g_string_chunk_insert(known->strings, raw)};
    g_autofree char *shown = mangled ? demangle(raw, known->full_names) : NULL;
    text.shown = shown && *shown && !g_str_equal(shown, raw)
                     ? g_string_chunk_insert(known->strings, shown)
                     : text.raw;
    known->text_bytes += STRING_OVERHEAD + strlen(raw);
    if (text.shown != text.raw)
        known->text_bytes += strlen(text.shown);

    g_hash_table_insert(known->text_numbers, text.raw, GUINT_TO_POINTER(known->texts->len));
    g_array_append_val(known->texts, text);
    return known->texts->len - 1;
}

/* Comparing is much faster than hashing. */
static uint32_t intern_likely(KnownNames *known, const char *raw, bool mangled, uint32_t *last)
{
    if (*last >= known->texts->len ||
        strcmp(raw, g_array_index(known->texts, Text, *last).raw) != 0)
        *last = intern(known, raw, mangled);
    return *last;
}

static uint32_t add_frame(KnownNames *known, Frame frame)
{
    uint32_t hash = ((frame.caller * 31 + frame.call_line) * 31 + frame.name) * 31 + frame.file;
    uint32_t *recent = &recent_frames[hash % G_N_ELEMENTS(recent_frames)];
    if (*recent == NO_FRAME || *recent >= known->frames->len ||
        memcmp(&frame, &g_array_index(known->frames, Frame, *recent), sizeof frame) != 0) {
        *recent = known->frames->len;
        g_array_append_val(known->frames, frame);
    }
    return *recent;
}

static Run make_run(KnownNames *known, const SymbolLine *lines, size_t count)
{
    Run run = {.frame = NO_FRAME};
    for (size_t i = 0; i < MIN(count, BATCH_MAX_LINES); i++) {
        uint32_t *last = last_texts[i];
        uint32_t name = intern_likely(known, lines[i].system_name, !lines[i].function, &last[0]);
        uint32_t file = intern_likely(known, lines[i].file, false, &last[1]);
        run.frame = add_frame(known, (Frame){run.frame, run.line, name, file, lines[i].start_line,
                                             lines[i].is_wrapper});
        run.line = lines[i].line <= MAX_LINE ? lines[i].line : 0;
    }
    return run;
}

/* The span that was added last, if a run at `low` can be part of it. */
static Span *span_to_extend(const KnownNames *known, uint64_t low, uint64_t high)
{
    if (known->spans->len == known->sorted_count)
        return NULL;
    Span *last = &g_array_index(known->spans, Span, known->spans->len - 1);
    return last->named && last->low + last->length == low && last->length <= UINT8_MAX &&
                   high - last->low <= INT32_MAX
               ? last
               : NULL;
}

void known_names_add(KnownNames *known, uint64_t low, uint64_t high, const SymbolLine *lines,
                     size_t count)
{
    Run run = make_run(known, lines, count);
    Span *span = span_to_extend(known, low, high);
    if (span) {
        run.start = span->length;
        span->length += high - low;
        const Run *last = &g_array_index(known->runs, Run, known->runs->len - 1);
        if (last->frame == run.frame && last->line == run.line)
            return;
    } else {
        g_array_append_vals(known->spans, &((Span){low, high - low, true, known->runs->len}), 1);
    }
    g_array_append_val(known->runs, run);
}

void known_names_add_unnamed(KnownNames *known, uint64_t low, uint64_t high, uint64_t entry)
{
    Span span = {low, high - low, false, MIN(low - entry, UINT32_MAX)};
    g_array_append_val(known->spans, span);
}

/* Sorts the new spans, which are mostly few, and merges them in from the end. */
void known_names_commit(KnownNames *known)
{
    Span *spans = (Span *)known->spans->data;
    size_t old = known->sorted_count, added = known->spans->len - old;
    if (!added)
        return;
    qsort(spans + old, added, sizeof(Span), compare_addresses);
    g_autofree Span *fresh = g_memdup2(spans + old, added * sizeof(Span));
    while (added > 0) {
        size_t before = COUNT_WHILE(i, old, spans[i].low <= fresh[added - 1].low);
        memmove(spans + before + added, spans + before, (old - before) * sizeof(Span));
        old = before;
        added--;
        spans[old + added] = fresh[added];
    }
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

static Run find_run(const KnownNames *known, const Span *span, uint64_t address)
{
    const Run *runs = (const Run *)known->runs->data;
    size_t i = span->value;
    while (i + 1 < known->runs->len && runs[i + 1].start != 0 &&
           runs[i + 1].start <= address - span->low)
        i++;
    return runs[i];
}

bool known_names_find(const KnownNames *known, uint64_t address, SymbolAnswer *answer,
                      SymbolLine room[BATCH_MAX_LINES])
{
    size_t next = spans_up_to(known, address);
    const Span *span = next ? &g_array_index(known->spans, Span, next - 1) : NULL;
    if (!span || address - span->low >= span->length)
        return false;

    SymbolLine *line = room + BATCH_MAX_LINES;
    for (Run at = span->named ? find_run(known, span, address) : (Run){0}; at.frame != NO_FRAME;) {
        const Frame *frame = &g_array_index(known->frames, Frame, at.frame);
        const Text *name = &g_array_index(known->texts, Text, frame->name);
        *--line = (SymbolLine){
            name->shown, name->raw,         g_array_index(known->texts, Text, frame->file).raw,
            at.line,     frame->start_line, frame->is_wrapper};
        at = (Run){.line = frame->call_line, .frame = frame->caller};
    }
    *answer = (SymbolAnswer){address, span->named ? address : span->low - span->value, line,
                             room + BATCH_MAX_LINES - line};
    return true;
}

GArray *known_names_functions(KnownNames *known)
{
    return known->functions;
}

size_t known_names_bytes(const KnownNames *known)
{
    return known->spans->len * sizeof(Span) + known->runs->len * sizeof(Run) +
           (known->frames->len - 1) * sizeof(Frame) + known->texts->len * sizeof(Text) +
           known->functions->len * sizeof(uint64_t[2]) + known->text_bytes;
}
