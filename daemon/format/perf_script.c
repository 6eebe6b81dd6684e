#include "format/perf_script.h"

#include "base/error.h"
#include "format/input_limits.h"
#include "format/perf_line.h"

#define HEADER_RULE "# ========"
#define HOST_PREFIX "# hostname : "
#define UNKNOWN "[unknown]"
#define KERNEL_HALF (UINT64_C(0xffff) << 48)

typedef struct {
    char *name;                      /* as it is printed */
    int count_column, period_column; /* or -1 */
    size_t samples;
} Event;

typedef struct {
    Profile *profile;
    GArray *events;
    GHashTable *processes; /* by PID, the name of its main thread */
    GStringChunk *texts;   /* those of one sample */
    double first_seconds, last_seconds;
    size_t frames_read;
    double total;

    /* The sample that is being read. */
    bool is_open;
    PerfHeading heading;
    GArray *frames;    /* PerfFrame, from the leaf */
    bool has_own_only; /* that of the heading, which a call chain replaces */
    GArray *ids;
} Reader;

static void event_clear(void *event)
{
    g_free(((Event *)event)->name);
}

static Reader reader_make(void)
{
    Reader reader = {
        .profile = profile_new(NULL, 0),
        .events = g_array_new(false, false, sizeof(Event)),
        .processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .texts = g_string_chunk_new(KIB),
        .first_seconds = G_MAXDOUBLE,
        .frames = g_array_new(false, false, sizeof(PerfFrame)),
        .ids = g_array_new(false, false, sizeof(FrameId)),
    };
    g_array_set_clear_func(reader.events, event_clear);
    profile_info(reader.profile)->foreign = true;
    profile_intern_service(reader.profile, "", NULL, 0);
    return reader;
}

static void reader_clear(Reader *reader)
{
    profile_free(reader->profile);
    g_array_unref(reader->events);
    g_hash_table_unref(reader->processes);
    g_string_chunk_free(reader->texts);
    g_array_unref(reader->frames);
    g_array_unref(reader->ids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static char *text_of(Reader *reader, Slice text)
{
    return g_string_chunk_insert_len(reader->texts, text.start, (gssize)slice_length(text));
}

static int add_column(Reader *reader, const Column *column)
{
    return (int)profile_match_column(reader->profile, column);
}

/* The first clock gets smolder's own columns, so that the two tools' profiles can be compared. How
 * precise an event's addresses are, as in "cycles:ppp", makes it no other event. */
static Event make_event(Reader *reader, const PerfHeading *heading)
{
    Event event = {.name = g_strndup(heading->event.start, slice_length(heading->event)),
                   .count_column = -1,
                   .period_column = -1};
    bool is_clock =
        g_str_has_prefix(event.name, "cpu-clock") || g_str_has_prefix(event.name, "task-clock");
    if (is_clock &&
        profile_find_column(reader->profile, CAPTURE_COLUMNS[COLUMN_SAMPLES].type) < 0) {
        event.count_column = add_column(reader, &CAPTURE_COLUMNS[COLUMN_SAMPLES]);
        if (heading->period)
            event.period_column = add_column(reader, &CAPTURE_COLUMNS[COLUMN_CPU]);
        profile_info(reader->profile)->period_ns = heading->period;
        return event;
    }
    char *type = text_of(reader, heading->event), *modifiers = strrchr(type, ':');
    if (modifiers && modifiers > type && !modifiers[strspn(modifiers, ":pP")])
        *modifiers = '\0';
    const char *unit = is_clock && heading->period ? "nanoseconds" : "count";
    event.period_column = add_column(reader, &(Column){type, unit, false});
    return event;
}

static Event *find_event(Reader *reader, GError **error)
{
    for (guint i = 0; i < reader->events->len; i++)
        if (slice_is(reader->heading.event, g_array_index(reader->events, Event, i).name))
            return &g_array_index(reader->events, Event, i);
    /* A clock takes two columns. */
    if (reader->events->len == MAX_INPUT_COLUMNS - 1) {
        fail(error,
             "it has more than the limit of %d events. \"perf script --per-event-dump\" writes a "
             "file for each.",
             MAX_INPUT_COLUMNS - 1);
        return NULL;
    }
    Event event = make_event(reader, &reader->heading);
    g_array_append_val(reader->events, event);
    return &g_array_index(reader->events, Event, reader->events->len - 1);
}

static FrameKind kind_of(const PerfFrame *frame)
{
    /* All ones is what the unwinder leaves where it has failed. */
    if (slice_starts_with(frame->module, "[kernel") ||
        (frame->address >= KERNEL_HALF && frame->address != UINT64_MAX))
        return FRAME_KERNEL;
    return slice_starts_with(frame->module, "/tmp/perf-") ? FRAME_JIT : FRAME_NATIVE;
}

/* perf does not tell where an unknown function starts, so all of a module's are one. */
static const char *unnamed_function(Reader *reader, const char *module)
{
    if (!*module || *module == '[')
        return *module ? module : UNKNOWN;
    g_autofree char *base = g_path_get_basename(module);
    g_autofree char *name = g_strconcat("[", base, "]", NULL);
    return g_string_chunk_insert(reader->texts, name);
}

/* perf also says "inlined" of a function whose symbol has another name than its DWARF. */
static void intern_frames(Reader *reader)
{
    g_array_set_size(reader->ids, 0);
    const PerfFrame *frames = (const PerfFrame *)reader->frames->data;
    Frame frame = {0};
    for (size_t i = reader->frames->len; i-- > 0;) {
        bool is_inlined =
            frames[i].is_inlined && reader->ids->len && frames[i].address == frames[i + 1].address;
        frame = (Frame){
            .function = text_of(reader, frames[i].symbol),
            .file = text_of(reader, frames[i].file),
            .module = is_inlined ? frame.module : text_of(reader, frames[i].module),
            .line = frames[i].line,
            .kind = kind_of(&frames[i]),
            .inlined = is_inlined,
            .unnamed = !slice_length(frames[i].symbol) || slice_is(frames[i].symbol, UNKNOWN),
        };
        if (frame.unnamed)
            frame.function = unnamed_function(reader, frame.module);
        FrameId id = profile_intern_frame(reader->profile, &frame);
        g_array_append_val(reader->ids, id);
    }
}

static void note_process(Reader *reader, const PerfHeading *heading, bool replaces)
{
    size_t length = slice_length(heading->pid);
    if (length != slice_length(heading->tid) ||
        memcmp(heading->pid.start, heading->tid.start, length) != 0)
        return;
    g_autofree char *pid = g_strndup(heading->pid.start, length);
    if (replaces || !g_hash_table_contains(reader->processes, pid))
        g_hash_table_insert(reader->processes, g_steal_pointer(&pid),
                            g_strndup(heading->comm.start, slice_length(heading->comm)));
}

/* A thread may be sampled before its process's main one. */
static void learn_processes(Reader *reader, Slice text)
{
    Lines lines = lines_of(text);
    PerfHeading heading;
    for (Slice line; lines_next_content(&lines, &line);) {
        if (*line.start == '\t' || !perf_line_heading(line, &heading))
            continue;
        if (!slice_length(heading.pid))
            return;
        note_process(reader, &heading, false);
    }
}

static size_t make_labels(Reader *reader, Label labels[4])
{
    const PerfHeading *heading = &reader->heading;
    note_process(reader, heading, true);
    const char *comm = text_of(reader, heading->comm), *pid = text_of(reader, heading->pid);
    size_t count = 0;
    labels[count++] = (Label){SCOPE_PROCESS, g_hash_table_lookup(reader->processes, pid) ?: comm};
    if (*pid)
        labels[count++] = (Label){SCOPE_PID, pid};
    labels[count++] = (Label){SCOPE_THREAD, comm};
    labels[count++] = (Label){SCOPE_TID, text_of(reader, heading->tid)};
    return count;
}

static bool close_sample(Reader *reader, GError **error)
{
    bool is_sample = reader->is_open && slice_length(reader->heading.event);
    reader->is_open = false;
    if (!is_sample)
        return true;
    Event *event = find_event(reader, error);
    if (!event)
        return false;
    int64_t values[MAX_INPUT_COLUMNS] = {0}, period = reader->heading.period ?: 1;
    if ((reader->total += (double)period) > MAX_INPUT_TOTAL)
        return fail(error, "the periods add up to more than the limit of 2^62");
    event->samples++;
    if (event->count_column >= 0)
        values[event->count_column] = 1;
    if (event->period_column >= 0)
        values[event->period_column] = period;
    reader->first_seconds = MIN(reader->first_seconds, reader->heading.seconds);
    reader->last_seconds = MAX(reader->last_seconds, reader->heading.seconds);

    Label labels[4];
    size_t label_count = make_labels(reader, labels);
    intern_frames(reader);
    profile_add(reader->profile,
                &(Sample){0, labels, label_count, (const FrameId *)reader->ids->data,
                          reader->ids->len, values});
    g_string_chunk_clear(reader->texts);
    return true;
}

static bool add_frame(Reader *reader, const PerfFrame *frame, GError **error)
{
    if (reader->has_own_only)
        g_array_set_size(reader->frames, 0);
    reader->has_own_only = false;
    if (reader->frames->len == MAX_INPUT_DEPTH)
        return fail(error, "a stack is deeper than the limit of %d frames", MAX_INPUT_DEPTH);
    if (slice_length(frame->symbol) > MAX_INPUT_NAME_BYTES)
        return fail(error, "a name is longer than the limit of %d bytes", MAX_INPUT_NAME_BYTES);
    if (++reader->frames_read > MAX_INPUT_FRAMES)
        return fail(error, "the stacks hold more than the limit of %u frames", MAX_INPUT_FRAMES);
    g_array_append_val(reader->frames, *frame);
    return true;
}

static bool open_sample(Reader *reader, const PerfHeading *heading, GError **error)
{
    if (!close_sample(reader, error))
        return false;
    reader->is_open = true;
    reader->heading = *heading;
    g_array_set_size(reader->frames, 0);
    PerfFrame frame;
    bool is_read = !perf_line_own_frame(heading, &frame) || add_frame(reader, &frame, error);
    reader->has_own_only = true;
    return is_read;
}

static bool read_line(Reader *reader, Slice line, GError **error)
{
    Slice content = slice_trimmed(line);
    if (!slice_length(content))
        return true;
    PerfHeading heading;
    if (*line.start != '\t' && perf_line_heading(line, &heading))
        return open_sample(reader, &heading, error);
    if (*content.start == '#' || slice_starts_with(content, "PERF_RECORD_"))
        return true;

    GArray *frames = reader->frames;
    if (frames->len && perf_line_source(line, &g_array_index(frames, PerfFrame, frames->len - 1)))
        return true;
    PerfFrame frame;
    if (reader->is_open && g_ascii_isspace(*line.start) && perf_line_frame(line, &frame))
        return add_frame(reader, &frame, error);
    return fail(error,
                "expected a sample of \"perf script\", like \"app 1234 56.789: 1000 cycles:\", or "
                "one of its frames. With -F, give at least comm,tid,time,event,ip,sym.");
}

/* The lines of --header, up to the rule that ends them. A command's may start with anything. */
static void read_header(Reader *reader, Lines *lines)
{
    ProfileInfo *info = profile_info(reader->profile);
    for (Slice line;
         lines_next(lines, &line) && !slice_is(line = slice_trimmed(line), HEADER_RULE);)
        if (slice_starts_with(line, HOST_PREFIX))
            g_strlcpy(info->hostname,
                      text_of(reader, (Slice){line.start + strlen(HOST_PREFIX), line.end}),
                      sizeof(info->hostname));
}

/* It is shown by CPU time, or else by the event with the most samples. perf's times count from the
 * host's start, so they give a length and no date. */
static void describe(Reader *reader)
{
    const Event *chosen = &g_array_index(reader->events, Event, 0);
    for (guint i = 1; i < reader->events->len && chosen->count_column < 0; i++) {
        const Event *event = &g_array_index(reader->events, Event, i);
        if (event->count_column >= 0 || event->samples > chosen->samples)
            chosen = event;
    }
    ProfileInfo *info = profile_info(reader->profile);
    int column = chosen->period_column >= 0 ? chosen->period_column : chosen->count_column;
    g_strlcpy(info->default_type, profile_column(reader->profile, column)->type,
              sizeof(info->default_type));
    double span_ns = (reader->last_seconds - reader->first_seconds) * NS_PER_S;
    info->duration_ns = (int64_t)MIN(span_ns + (double)info->period_ns, MAX_INPUT_TOTAL);
}

Profile *perf_script_read(Slice text, size_t *line, GError **error)
{
    g_auto(Reader) reader = reader_make();
    learn_processes(&reader, text);
    Lines lines = lines_of(text);
    for (Slice next; lines_next(&lines, &next);) {
        *line = lines.number;
        if (slice_is(slice_trimmed(next), HEADER_RULE))
            read_header(&reader, &lines);
        else if (!read_line(&reader, next, error))
            return NULL;
    }
    *line = 0;
    if (!close_sample(&reader, error))
        return NULL;
    if (!reader.events->len) {
        fail(error, "it is the text of \"perf script\", but has no samples.");
        return NULL;
    }
    describe(&reader);
    return g_steal_pointer(&reader.profile);
}

/* Folded text has no line that ends in a module, or that starts like a frame of a call chain. */
static bool has_frame(Slice line)
{
    PerfFrame frame;
    if (*line.start == '\t' && slice_length(line) > 1 + PERF_ADDRESS_COLUMNS &&
        line.start[1 + PERF_ADDRESS_COLUMNS] == ' ' &&
        g_ascii_isxdigit(line.start[PERF_ADDRESS_COLUMNS]))
        return perf_line_frame(line, &frame);
    return perf_line_own_frame(&(PerfHeading){.rest = slice_trimmed(line)}, &frame) &&
           slice_length(frame.module);
}

/* Also where the headings lack some fields, so that the error says which. */
bool perf_script_recognise(Slice text)
{
    Lines lines = lines_of(text);
    Slice line;
    if (lines_next(&lines, &line) && slice_is(slice_trimmed(line), HEADER_RULE) &&
        lines_next(&lines, &line) && slice_starts_with(line, "# captured on"))
        return true;

    lines = lines_of(text);
    PerfHeading heading;
    for (int i = 0; i < 2 && lines_next_content(&lines, &line); i++)
        if (perf_line_heading(line, &heading) || has_frame(line))
            return true;
    return false;
}
