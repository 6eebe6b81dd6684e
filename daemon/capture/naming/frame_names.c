#include "capture/naming/frame_names.h"

#include <inttypes.h>

#include "capture/naming/splice.h"
#include "capture/runtimes/perf_map/jit_frames.h"
#include "capture/runtimes/perf_map/tidy.h"
#include "capture/runtimes/python/code.h"
#include "profile/table.h"

#define KERNEL_MODULE "[kernel]"
#define PYTHON_MODULE "[python]"
/* For a Culprit with its texts; and for a wanted frame, in the symbolizer's answer and the lists.
 */
#define CULPRIT_BYTES 512
#define WANTED_FRAME_BYTES 128
/* A held stack that must end gets one more. */
#define MAX_STORED_FRAMES (MAX_USER_FRAMES + 1)

/* A file, or a process's generated code, and the samples that it has cost. */
typedef struct {
    char *path, *unnamed_reason, *incomplete_reason;
    uint64_t unnamed, incomplete;
    uint64_t charged_for; /* the last stack */
} Culprit;

typedef struct {
    uint64_t frame;
    Culprit *culprit; /* NULL for the kernel */
    uint32_t first;   /* in FrameNames.ids */
    uint16_t count;
    uint8_t role; /* a FrameRole */
    bool unnamed : 1;
    bool is_final : 1;  /* its names hold for later passes too */
    bool is_wanted : 1; /* until it is resolved */
} Entry;

struct FrameNames {
    const NameSources *sources;
    Profile *profile;
    Table entries;
    GArray *ids;
    GHashTable *culprits;  /* by group of frames */
    unsigned interpreters; /* found so far */
    uint64_t stacks_appended;

    /* Of the current pass. */
    GArray *wanted; /* frames */
    bool (*has_room)(void *context);
    void *context;
    bool is_full;
    JitFrames *jit;
};

static guint hash_frame(const void *frame)
{
    return (uintptr_t)frame * 0x9e3779b97f4a7c15ULL >> 32;
}

static void clear_culprit(Culprit *culprit)
{
    g_free(culprit->path);
    g_free(culprit->unnamed_reason);
    g_free(culprit->incomplete_reason);
}

static void free_culprit(void *culprit)
{
    clear_culprit(culprit);
    g_free(culprit);
}

FrameNames *frame_names_new(const NameSources *sources)
{
    FrameNames *names = g_new0(FrameNames, 1);
    names->sources = sources;
    names->entries = table_make(sizeof(uint64_t), sizeof(Entry));
    names->ids = g_array_new(false, false, sizeof(FrameId));
    names->culprits = g_hash_table_new_full(hash_frame, NULL, NULL, free_culprit);
    names->interpreters = files_use_now(sources->tables->files).interpreters;
    names->wanted = g_array_new(false, false, sizeof(uint64_t));
    names->jit = jit_frames_new(sources->tables->jit);
    return names;
}

void frame_names_free(FrameNames *names)
{
    if (!names)
        return;
    table_clear(&names->entries);
    g_array_unref(names->ids);
    g_hash_table_unref(names->culprits);
    g_array_unref(names->wanted);
    jit_frames_free(names->jit);
    g_free(names);
}

size_t frame_names_bytes(const FrameNames *names)
{
    return table_bytes(&names->entries) + names->ids->len * sizeof(FrameId) +
           g_hash_table_size(names->culprits) * CULPRIT_BYTES +
           names->wanted->len * WANTED_FRAME_BYTES;
}

size_t frame_names_wanted(const FrameNames *names)
{
    return names->wanted->len;
}

/* A file that turns out to be an interpreter changes the roles of its frames. */
bool frame_names_are_reusable(const FrameNames *names)
{
    return names->interpreters == files_use_now(names->sources->tables->files).interpreters;
}

static Entry *find_entry(const FrameNames *names, uint64_t frame)
{
    uint32_t id;
    return table_find(&names->entries, &frame, &id) ? table_at(&names->entries, id) : NULL;
}

static void report_culprit(void *group G_GNUC_UNUSED, void *data, void *troubles)
{
    Culprit *culprit = data;
    if (culprit->unnamed || culprit->incomplete)
        troubles_add(troubles, culprit->path,
                     culprit->unnamed >= culprit->incomplete ? culprit->unnamed_reason
                                                             : culprit->incomplete_reason,
                     culprit->unnamed, culprit->incomplete);
    culprit->unnamed = culprit->incomplete = 0;
}

void frame_names_end_pass(FrameNames *names)
{
    g_hash_table_foreach(names->culprits, report_culprit, names->sources->troubles);
    jit_frames_free(names->jit);
    names->jit = jit_frames_new(names->sources->tables->jit);
}

void frame_names_note(FrameNames *names, const RawEpoch *raw, const struct count_key *key)
{
    jit_frames_note(names->jit, stack_store_find(raw->stacks, key->user_stack), key);
}

const Stack *frame_names_user_stack(FrameNames *names, const Stack *stack,
                                    const struct count_key *key)
{
    return jit_frames_number(names->jit, stack, key);
}

void frame_names_want(FrameNames *names, const Stack *stack)
{
    Entry *known[MAX_STORED_FRAMES];
    table_find_all(&names->entries, stack->frames, stack->depth, (void **)known);
    uint32_t end = stack->depth;
    while (end > 0 && known[end - 1] && (known[end - 1]->is_final || known[end - 1]->is_wanted))
        end--;
    for (uint32_t i = end; i-- > 0;) {
        Entry *entry = table_at(&names->entries, table_intern(&names->entries, &stack->frames[i]));
        if (!entry->is_final && !entry->is_wanted) {
            entry->is_wanted = true;
            g_array_append_val(names->wanted, entry->frame);
        }
    }
}

/* Frames of one group are named together. */
static uint64_t group_of(uint64_t frame)
{
    if (FRAME_TAG(frame) == TAG_ANONYMOUS)
        return JIT_FRAME_GROUP(frame);
    if (FRAME_TAG(frame) == TAG_PYTHON)
        return PYTHON_CODE(frame);
    return FRAME_TAG(frame) == TAG_FILE ? frame >> 32 : FRAME_TAG(frame);
}

static Culprit *add_culprit(FrameNames *names, uint64_t frame, const char *path,
                            const char *unnamed_reason, const char *incomplete_reason)
{
    void *group = GSIZE_TO_POINTER(group_of(frame));
    Culprit *culprit = g_hash_table_lookup(names->culprits, group);
    if (!culprit)
        g_hash_table_insert(names->culprits, group, culprit = g_new0(Culprit, 1));
    clear_culprit(culprit);
    *culprit = (Culprit){g_strdup(path), g_strdup(unnamed_reason),
                         .incomplete_reason = g_strdup(incomplete_reason)};
    return culprit;
}

static void add_frame(FrameNames *names, Entry *entry, Frame frame)
{
    if (names->is_full)
        return;
    if (!entry->count++)
        entry->first = names->ids->len;
    entry->unnamed = frame.unnamed;
    FrameId id = profile_intern_frame(names->profile, &frame);
    g_array_append_val(names->ids, id);
    names->is_full = !names->has_room(names->context);
}

static void add_answer(FrameNames *names, Entry *entry, Frame frame, const SymbolAnswer *answer)
{
    frame.address = answer->address;
    for (uint32_t i = 0; i < answer->line_count; i++) {
        const SymbolLine *line = &answer->lines[i];
        frame.function = line->function;
        frame.system_name = line->system_name;
        frame.file = line->file;
        frame.line = line->line;
        frame.inlined = i > 0;
        add_frame(names, entry, frame);
    }
    if (answer->line_count)
        return;

    g_autofree char *module = g_path_get_basename(frame.module);
    g_autofree char *function = g_strdup_printf("%s+0x%" PRIx64, module, answer->entry);
    frame.function = function;
    frame.unnamed = true;
    add_frame(names, entry, frame);
}

static void name_file_frames(FrameNames *names, Entry *entries, size_t count)
{
    g_autoptr(FileLoan) loan =
        files_lend(names->sources->tables->files, FRAME_FILE(entries->frame));
    g_autofree uint64_t *offsets = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        offsets[i] = (uint32_t)entries[i].frame;
    g_autoptr(SymbolBatch) batch = symbol_reader_ask(names->sources->symbols, loan, offsets, count);
    const char *unnamed_reason = !batch ? loan->problem ?: "its file system does not answer"
                                 : *batch->advice
                                     ? batch->advice
                                     : "some of its code has no symbol: install its debug symbols";
    Culprit *culprit = add_culprit(
        names, entries->frame, loan->file.path, unnamed_reason,
        loan->problem
            ?: "no usable unwind information: build it with -fasynchronous-unwind-tables");

    Frame frame = {.module = loan->file.path, .build_id = batch ? batch->build_id : NULL};
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = entries[i].frame;
        entries[i].culprit = culprit;
        entries[i].is_final = batch != NULL;
        entries[i].role = python_native_role(&loan->python, offset);
        add_answer(names, &entries[i], frame,
                   batch ? &batch->answers[i] : &(SymbolAnswer){offset, offset, NULL, 0});
    }
}

static void add_generated_frame(FrameNames *names, Entry *entry, const char *label)
{
    g_auto(TidyName) name = tidy_name(label ?: ANONYMOUS_MODULE);
    add_frame(names, entry,
              (Frame){name.function, .file = name.file, .line = name.line, .kind = FRAME_JIT,
                      .module = label ? JIT_MODULE : ANONYMOUS_MODULE, .unnamed = !label});
}

/* The frames of one process. */
static void name_anonymous_frames(FrameNames *names, Entry *entries, size_t count)
{
    const SourceReport *report = jit_frames_report(names->jit, entries->frame);
    Culprit *culprit = add_culprit(names, entries->frame, report->title, report->unnamed_reason,
                                   report->incomplete_reason);
    for (size_t i = 0; i < count; i++) {
        entries[i].culprit = culprit;
        add_generated_frame(names, &entries[i], jit_frames_name(names->jit, entries[i].frame));
    }
}

/* The frames of one code object. */
static void name_python_frames(FrameNames *names, Entry *entries, size_t count)
{
    uint64_t id = PYTHON_CODE(entries->frame);
    g_autoptr(GBytes) sent = dictionary_get_bytes(names->sources->tables->python_code, id);
    g_autoptr(PythonCode) code = python_code_new(sent);
    Culprit *culprit =
        code ? NULL
             : add_culprit(names, entries->frame, PYTHON_MODULE,
                           id == PYTHON_UNREADABLE_CODE || sent
                               ? "some frames could not be read from the interpreter's memory"
                               : "too much Python code at once: raise memory in [limits]",
                           NULL);
    for (Entry *entry = entries; entry < entries + count; entry++) {
        entry->culprit = culprit;
        entry->role = entry->frame & PYTHON_ENTRY_FRAME ? ROLE_PYTHON_ENTRY : ROLE_PYTHON;
        Frame frame = {PYTHON_MODULE, .module = PYTHON_MODULE, .kind = FRAME_PYTHON,
                       .unnamed = !code};
        if (code) {
            frame.function = code->name;
            frame.file = code->file;
            frame.line = python_code_line(code, entry->frame);
        }
        if (!code || !python_code_is_shim(code))
            add_frame(names, entry, frame);
    }
}

static Frame kernel_frame(const char *function, const char *module, uint64_t address)
{
    return (Frame){function ?: module, .module = module, .address = address, .kind = FRAME_KERNEL,
                   .unnamed = !function};
}

/* Addresses count from the start of the text, so that no profile tells where the kernel lies. */
static void name_kernel_frames(FrameNames *names, Entry *entries, size_t count)
{
    uint64_t text = sampler_kernel_text(names->sources->tables->sampler);
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    g_autofree const char **functions = g_new0(const char *, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = entries[i].frame;
    if (text)
        kernel_names_find(names->sources->kernel, addresses, count, functions);
    for (size_t i = 0; i < count; i++) {
        entries[i].is_final = true;
        add_frame(names, &entries[i],
                  kernel_frame(functions[i], KERNEL_MODULE, text ? addresses[i] - text : 0));
    }
}

static void name_loadable_frames(FrameNames *names, Entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *text =
            dictionary_get(names->sources->tables->dictionary, entries[i].frame);
        char *module = text ? strchr(text, ' ') : NULL;
        if (module)
            *module++ = '\0';
        add_frame(names, &entries[i],
                  kernel_frame(kernel_function(text ?: ""), module ?: KERNEL_MODULE, 0));
    }
}

static int compare_frames(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void name_group(FrameNames *names, const uint64_t *frames, size_t count)
{
    static void (*const NAMERS[])(FrameNames *, Entry *, size_t) = {
        [TAG_ANONYMOUS] = name_anonymous_frames, [TAG_FILE] = name_file_frames,
        [TAG_PYTHON] = name_python_frames,       [TAG_KERNEL_NAME] = name_loadable_frames,
        [TAG_KERNEL] = name_kernel_frames,
    };
    g_autofree Entry *entries = g_new(Entry, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = (Entry){.frame = frames[i]};
    NAMERS[FRAME_TAG(*frames)](names, entries, count);
    for (size_t i = 0; i < count; i++)
        *find_entry(names, frames[i]) = entries[i];
}

bool frame_names_resolve(FrameNames *names, Profile *profile, bool (*has_room)(void *context),
                         void *context)
{
    names->has_room = has_room;
    names->context = context;
    names->profile = profile;
    g_array_sort(names->wanted, compare_frames);
    const uint64_t *frames = (const uint64_t *)names->wanted->data;
    for (size_t first = 0, end = 0; first < names->wanted->len && !names->is_full; first = end) {
        while (end < names->wanted->len && group_of(frames[end]) == group_of(frames[first]))
            end++;
        name_group(names, frames + first, end - first);
    }
    g_array_set_size(names->wanted, 0);
    return !names->is_full;
}

void frame_names_append(FrameNames *names, const Stack *stack, uint64_t samples, GArray *path)
{
    names->stacks_appended++;
    const Entry *entries[MAX_STORED_FRAMES];
    FrameRole roles[MAX_STORED_FRAMES];
    uint32_t order[MAX_STORED_FRAMES], last_native = 0;
    guint most_ids = 0;
    table_find_all(&names->entries, stack->frames, stack->depth, (void **)entries);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (entries[i])
            __builtin_prefetch(&g_array_index(names->ids, FrameId, entries[i]->first));
        roles[i] = entries[i] ? entries[i]->role : ROLE_NATIVE;
        most_ids += entries[i] ? entries[i]->count : 0;
        if (FRAME_TAG(stack->frames[i]) != TAG_PYTHON)
            last_native = i;
    }

    uint32_t shown = python_splice(roles, stack->depth, stack->state == STACK_IS_COMPLETE, order);
    guint length = path->len;
    FrameId *ids = (FrameId *)g_array_set_size(path, length + most_ids)->data;
    for (; shown && entries[order[shown - 1]]; shown--) {
        const Entry *entry = entries[order[shown - 1]];
        for (uint32_t i = 0; i < entry->count; i++)
            ids[length++] = g_array_index(names->ids, FrameId, entry->first + i);

        Culprit *culprit = entry->culprit;
        if (culprit && order[shown - 1] == last_native && stack->state == STACK_IS_INCOMPLETE)
            culprit->incomplete += samples;
        if (culprit && entry->unnamed && culprit->charged_for != names->stacks_appended) {
            culprit->unnamed += samples;
            culprit->charged_for = names->stacks_appended;
        }
    }
    g_array_set_size(path, length);
}
