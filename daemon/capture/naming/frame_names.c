#include "capture/naming/frame_names.h"

#include "base/units.h"
#include "capture/naming/culprit.h"
#include "capture/naming/splice.h"
#include "profile/table.h"
#include "symbolizer/bisect.h"

#define KERNEL_MODULE "[kernel]"
/* For a wanted frame, in the symbolizer's answer and the lists. */
#define WANTED_FRAME_BYTES 128
#define STORED_TOGETHER 32
/* A held stack that must end gets one more. */
#define MAX_STORED_FRAMES (MAX_USER_FRAMES + 1)

typedef struct {
    uint64_t frame;
    Culprit *culprit; /* NULL for the kernel */
    uint32_t first;   /* in FrameNames.ids */
    uint16_t count;
    uint8_t role; /* a FrameRole */
    bool unnamed : 1;
    bool ends_in_wrapper : 1;
    bool is_final : 1;  /* its names hold for later passes too */
    bool is_wanted : 1; /* until it is resolved */
} Entry;

struct FrameNames {
    const NameSources *sources;
    Profile *profile;
    Table entries;
    GArray *ids;
    GHashTable *culprits; /* by group of frames */
    unsigned runtimes;    /* files with one, found so far */
    uint64_t stacks_appended;

    /* Of the current pass. */
    GArray *wanted; /* frames */
    bool (*has_room)(void *context);
    void *context;
    bool is_full;
    Frame waiting[FRAMES_AT_ONCE]; /* whose ids come next in `ids` */
    size_t waiting_count;
};

static guint hash_frame(const void *frame)
{
    return (uintptr_t)frame * 0x9e3779b97f4a7c15ULL >> 32;
}

FrameNames *frame_names_new(const NameSources *sources)
{
    FrameNames *names = g_new0(FrameNames, 1);
    names->sources = sources;
    names->entries = table_make(sizeof(uint64_t), sizeof(Entry));
    names->ids = g_array_new(false, false, sizeof(FrameId));
    names->culprits = g_hash_table_new_full(hash_frame, NULL, NULL, culprit_free);
    names->runtimes = files_use_now(sources->tables->files).runtimes;
    names->wanted = g_array_new(false, false, sizeof(uint64_t));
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
    return names->runtimes == files_use_now(names->sources->tables->files).runtimes;
}

static Entry *find_entry(const FrameNames *names, uint64_t frame)
{
    uint32_t id;
    return table_find(&names->entries, &frame, &id) ? table_at(&names->entries, id) : NULL;
}

static void report_culprit(void *group G_GNUC_UNUSED, void *culprit, void *troubles)
{
    culprit_report(culprit, troubles);
}

void frame_names_end_pass(FrameNames *names)
{
    g_hash_table_foreach(names->culprits, report_culprit, names->sources->troubles);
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
    if (runtime_of_frame(frame))
        return frame & runtime_of_frame(frame)->group_mask;
    return FRAME_TAG(frame) == TAG_FILE ? FRAME_FILE(frame) : MAKE_FRAME(FRAME_TAG(frame), 0);
}

static Culprit *find_culprit(FrameNames *names, uint64_t group)
{
    Culprit *culprit = g_hash_table_lookup(names->culprits, GSIZE_TO_POINTER(group));
    if (!culprit)
        g_hash_table_insert(names->culprits, GSIZE_TO_POINTER(group), culprit = g_new0(Culprit, 1));
    return culprit;
}

/* Returns whether it has them all. */
static bool move_ids(GArray *into, const FrameId *ids, size_t count, const FrameId *new_ids)
{
    for (size_t i = 0; i < count; i++)
        if (!new_ids[ids[i]])
            return false;
    for (size_t i = 0; i < count; i++)
        g_array_append_vals(into, &(FrameId){new_ids[ids[i]] - 1}, 1);
    return true;
}

static void move_culprit(FrameNames *into, FrameNames *from, uint64_t group)
{
    Culprit *culprit;
    if (!g_hash_table_steal_extended(from->culprits, GSIZE_TO_POINTER(group), NULL,
                                     (void **)&culprit))
        return;
    memset(culprit->markers, 0, sizeof(culprit->markers));
    g_hash_table_insert(into->culprits, GSIZE_TO_POINTER(group), culprit);
}

FrameNames *frame_names_moved(FrameNames *names, const FrameId *new_ids)
{
    FrameNames *moved = frame_names_new(names->sources);
    moved->runtimes = names->runtimes;
    moved->stacks_appended = names->stacks_appended;
    const Culprit *last = NULL;
    for (uint32_t id = 0; id < names->entries.count; id++) {
        Entry entry = *(Entry *)table_at(&names->entries, id);
        if (!entry.is_final ||
            !move_ids(moved->ids, &g_array_index(names->ids, FrameId, entry.first), entry.count,
                      new_ids))
            continue;
        entry.first = moved->ids->len - entry.count;
        *(Entry *)table_at(&moved->entries, table_intern(&moved->entries, &entry.frame)) = entry;
        if (entry.culprit && entry.culprit != last)
            move_culprit(moved, names, group_of(entry.frame));
        last = entry.culprit;
    }
    return moved;
}

static void intern_waiting(FrameNames *names)
{
    FrameId ids[FRAMES_AT_ONCE];
    for (size_t done = 0, taken; done < names->waiting_count && !names->is_full; done += taken) {
        taken = profile_intern_frames(names->profile, names->waiting + done,
                                      names->waiting_count - done, ids);
        g_array_append_vals(names->ids, ids, taken);
        names->is_full = !names->has_room(names->context);
    }
    names->waiting_count = 0;
}

/* The frame's strings must last until the next intern_waiting. */
static void add_frame(FrameNames *names, Entry *entry, Frame frame)
{
    if (names->is_full)
        return;
    if (!entry->count++)
        entry->first = names->ids->len + names->waiting_count;
    entry->unnamed = frame.unnamed;
    names->waiting[names->waiting_count++] = frame;
    if (names->waiting_count == FRAMES_AT_ONCE)
        intern_waiting(names);
}

/* The names "module+0xOFFSET" of one file. Each lasts as long as all do. */
typedef struct {
    GString *text; /* the last */
    size_t prefix_length;
    GStringChunk *all;
    const char *last;
    uint64_t last_offset;
} PlaceNames;

static PlaceNames place_names_make(const char *path)
{
    g_autofree char *module = g_path_get_basename(path);
    GString *text = g_string_append(g_string_new(module), "+0x");
    return (PlaceNames){text, text->len, .all = g_string_chunk_new(KIB)};
}

static void place_names_clear(PlaceNames *places)
{
    g_string_free(places->text, true);
    g_string_chunk_free(places->all);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlaceNames, place_names_clear)

static const char *place_name(PlaceNames *places, uint64_t offset)
{
    if (places->last && places->last_offset == offset)
        return places->last;
    g_string_truncate(places->text, places->prefix_length);
    for (int digit = (int)(g_bit_storage(offset) - 1) / 4; digit >= 0; digit--)
        g_string_append_c(places->text, "0123456789abcdef"[offset >> 4 * digit & 0xf]);
    places->last_offset = offset;
    return places->last = g_string_chunk_insert(places->all, places->text->str);
}

/* A wrapper of Go's is a frame only where its own code runs. Go's own profiles leave wrappers out,
 * and its compiler finds the target of a call through an interface only in one that does. */
static void add_answer(FrameNames *names, Entry *entry, Frame frame, const SymbolAnswer *answer,
                       PlaceNames *places)
{
    frame.address = answer->address;
    for (uint32_t i = 0; i < answer->line_count; i++) {
        const SymbolLine *line = &answer->lines[i];
        if (line->is_wrapper && i + 1 < answer->line_count)
            continue;
        entry->ends_in_wrapper = line->is_wrapper;
        frame.function = line->function;
        frame.system_name = line->system_name;
        frame.file = line->file;
        frame.line = line->line;
        frame.start_line = line->start_line;
        frame.inlined = entry->count > 0;
        add_frame(names, entry, frame);
    }
    if (answer->line_count)
        return;

    frame.function = place_name(places, answer->entry);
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
    const char *unnamed_reason =
        !batch ? loan->problem ?: "its file system does not answer"
        : *batch->advice && !g_str_has_prefix(batch->advice, "no source lines")
            ? batch->advice
            : "some of its code has no symbol: install its debug symbols";
    Culprit *culprit = find_culprit(names, group_of(entries->frame));
    culprit_describe(culprit, loan->file.path, unnamed_reason, ENDING_NO_TABLE, loan->problem);
    const Runtime *runtime = RUNTIMES[loan->runtime.runtime];

    Frame frame = {.module = loan->file.path, .build_id = batch ? batch->build_id : NULL};
    g_auto(PlaceNames) places = place_names_make(loan->file.path);
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = entries[i].frame;
        entries[i].culprit = culprit;
        entries[i].is_final = batch != NULL;
        entries[i].role =
            runtime && runtime->is_chain ? splice_native_role(&loan->runtime, offset) : ROLE_NATIVE;
        add_answer(names, &entries[i], frame,
                   batch ? &batch->answers[i] : &(SymbolAnswer){offset, offset, NULL, 0}, &places);
    }
    intern_waiting(names);
}

typedef struct {
    FrameSink sink;
    FrameNames *names;
    Entry *entries;
    Culprit *culprit;
} RuntimeGroup;

static void take_runtime_frame(FrameSink *sink, size_t index, Frame frame)
{
    RuntimeGroup *group = (RuntimeGroup *)sink;
    add_frame(group->names, &group->entries[index], frame);
    intern_waiting(group->names);
}

/* Groups that blame the same share a culprit, since each function of a program is a group. */
static void take_blame(FrameSink *sink, const char *title, const char *unnamed, const char *no_rule)
{
    RuntimeGroup *group = (RuntimeGroup *)sink;
    uint64_t reasons = g_str_hash(unnamed ?: "") * 31 + g_str_hash(no_rule ?: "");
    uint64_t key = MAKE_FRAME(FRAME_TAG(group->entries->frame), reasons << 32 | g_str_hash(title));
    group->culprit = find_culprit(group->names, key);
    if (!group->culprit->path)
        culprit_describe(group->culprit, title, unnamed, ENDING_NO_RULE, no_rule);
}

static void name_runtime_frames(FrameNames *names, const uint64_t *frames, Entry *entries,
                                size_t count)
{
    RuntimeGroup group = {{take_runtime_frame, take_blame}, names, entries, NULL};
    runtimes_name(names->sources->tables->runtimes, frames, count, &group.sink);
    for (Entry *entry = entries; entry < entries + count; entry++) {
        entry->culprit = group.culprit;
        if (runtime_of_frame(entry->frame)->is_chain)
            entry->role = entry->frame & FRAME_IS_ENTRY ? ROLE_SCRIPT_ENTRY : ROLE_SCRIPT;
        else if (FRAME_TAG(entry->frame) == TAG_ANONYMOUS)
            entry->role = ROLE_GENERATED;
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
    intern_waiting(names);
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
        intern_waiting(names);
    }
}

static void name_group(FrameNames *names, const uint64_t *frames, size_t count)
{
    g_autofree Entry *entries = g_new0(Entry, count);
    for (size_t i = 0; i < count; i++)
        entries[i].frame = frames[i];
    if (FRAME_TAG(*frames) == TAG_FILE)
        name_file_frames(names, entries, count);
    else if (FRAME_TAG(*frames) == TAG_KERNEL)
        name_kernel_frames(names, entries, count);
    else if (FRAME_TAG(*frames) == TAG_KERNEL_NAME)
        name_loadable_frames(names, entries, count);
    else
        name_runtime_frames(names, frames, entries, count);
    for (size_t first = 0; first < count; first += STORED_TOGETHER) {
        Entry *places[STORED_TOGETHER];
        size_t some = MIN(count - first, STORED_TOGETHER);
        table_find_all(&names->entries, frames + first, some, (void **)places);
        for (size_t i = 0; i < some; i++)
            *places[i] = entries[first + i];
    }
}

bool frame_names_resolve(FrameNames *names, Profile *profile, bool (*has_room)(void *context),
                         void *context)
{
    names->has_room = has_room;
    names->context = context;
    names->profile = profile;
    g_array_sort(names->wanted, compare_addresses);
    const uint64_t *frames = (const uint64_t *)names->wanted->data;
    for (size_t first = 0, end = 0; first < names->wanted->len && !names->is_full; first = end) {
        while (end < names->wanted->len && group_of(frames[end]) == group_of(frames[first]))
            end++;
        name_group(names, frames + first, end - first);
    }
    g_array_set_size(names->wanted, 0);
    return !names->is_full;
}

FrameId frame_names_blame(FrameNames *names, const Stack *stack, uint64_t program,
                          const char *program_path, uint64_t samples)
{
    Culprit *culprit = NULL;
    for (uint32_t i = stack->depth; i-- > 0 && !culprit;) {
        const Entry *entry = find_entry(names, stack->frames[i]);
        culprit = entry && entry->role < ROLE_SCRIPT ? entry->culprit : NULL;
    }
    if (!culprit)
        culprit = find_culprit(names, MAKE_FRAME(TAG_KERNEL, program));
    if (!culprit->path)
        culprit_describe(culprit, program_path, NULL, 0, NULL);
    return culprit_charge_walk(culprit, stack->ending, samples, names->profile);
}

bool frame_names_append(FrameNames *names, const Stack *stack, uint64_t samples, GArray *path)
{
    names->stacks_appended++;
    const Entry *entries[MAX_STORED_FRAMES];
    FrameRole roles[MAX_STORED_FRAMES];
    uint32_t order[MAX_STORED_FRAMES];
    guint most_ids = 0;
    ChainHabits habits = 0;
    bool has_script = false;
    table_find_all(&names->entries, stack->frames, stack->depth, (void **)entries);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (entries[i])
            __builtin_prefetch(&g_array_index(names->ids, FrameId, entries[i]->first));
        roles[i] = entries[i] ? entries[i]->role : ROLE_NATIVE;
        if (roles[i] >= ROLE_SCRIPT) {
            has_script = true;
            habits |= runtime_of_frame(stack->frames[i])->habits;
        }
        most_ids += entries[i] ? entries[i]->count : 0;
    }

    bool is_complete = stack->ending == ENDING_COMPLETE;
    uint32_t shown = splice_frames(roles, stack->depth, habits, &is_complete, order);
    guint length = path->len;
    FrameId *ids = (FrameId *)g_array_set_size(path, length + most_ids)->data;
    /* Symbols for the interpreter or for what has started it would tell nothing of a script. */
    bool is_in_script = false;
    for (; shown && entries[order[shown - 1]]; shown--) {
        const Entry *entry = entries[order[shown - 1]];
        uint32_t count = entry->count - (entry->ends_in_wrapper && shown > 1);
        for (uint32_t i = 0; i < count; i++)
            ids[length++] = g_array_index(names->ids, FrameId, entry->first + i);

        is_in_script |= entry->role >= ROLE_SCRIPT;
        bool is_plumbing =
            has_script && ((!is_in_script && entry->role == ROLE_NATIVE) ||
                           entry->role == ROLE_INTERPRETER || entry->role == ROLE_EVAL_LOOP);
        Culprit *culprit = is_plumbing ? NULL : entry->culprit;
        if (culprit && entry->unnamed && culprit->charged_for != names->stacks_appended) {
            culprit->unnamed += samples;
            culprit->charged_for = names->stacks_appended;
        }
    }
    g_array_set_size(path, length);
    return is_complete;
}
