#include "cli/symbol_folder.h"

#include <elf.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "report/scope_filter.h"
#include "symbolizer/symbolizer.h"

/* Far more than a daemon allows: somebody is waiting for exactly these names. */
#define SYMBOL_MEMORY_BYTES (4096 * MIB)
#define SYMBOL_TIMEOUT_NS (600 * NS_PER_S)

/* The files of one build. */
typedef struct {
    char *richest; /* the one with the most names */
    uint64_t richest_id;
    int richness;
    CodeSegment code[SUMMARY_MAX_SEGMENTS]; /* if any file holds the code itself */
} Build;

struct SymbolFolder {
    char *path;
    Symbolizer *symbolizer;
    uint64_t file_count;
    GHashTable *builds; /* by build ID */
    GHashTable *warned;
};

static void build_free(void *data)
{
    Build *build = data;
    g_free(build->richest);
    g_free(build);
}

/* Most files of a build tree are not, and this spares them the trip to the sandbox. */
static bool is_elf(int fd)
{
    char magic[SELFMAG];
    return read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static void consider_file(SymbolFolder *folder, const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || !is_elf(fd))
        return;
    SymbolFile file = {.id = ++folder->file_count, .fd = fd, .root_fd = -1};
    FileSummary summary = symbolizer_summary(folder->symbolizer, &file);
    if (!*summary.build_id)
        return;
    Build *build = g_hash_table_lookup(folder->builds, summary.build_id);
    if (!build) {
        build = g_new0(Build, 1);
        g_hash_table_insert(folder->builds, g_strdup(summary.build_id), build);
    }
    int richness = 1 + 2 * summary.has_symtab + summary.has_dwarf;
    if (richness > build->richness) {
        g_free(build->richest);
        build->richest = g_strdup(path);
        build->richest_id = file.id;
        build->richness = richness;
    }
    if (summary.code[0].size)
        memcpy(build->code, summary.code, sizeof(build->code));
}

SymbolFolder *symbol_folder_open(const char *path, GError **error)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = access(path, R_OK) == 0 ? fts_open(roots, FTS_LOGICAL, NULL) : NULL;
    if (!walk) {
        fail_errno(error, "--symbols: cannot read %s", path);
        return NULL;
    }
    SymbolFolder *folder = g_new0(SymbolFolder, 1);
    folder->path = g_strdup(path);
    folder->builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, build_free);
    folder->warned = name_set_new();
    folder->symbolizer = symbolizer_new(
        &(SymbolizerOptions){.memory_bytes = SYMBOL_MEMORY_BYTES, .timeout_ns = SYMBOL_TIMEOUT_NS});
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            consider_file(folder, entry->fts_path);
    fts_close(walk);
    return folder;
}

void symbol_folder_free(SymbolFolder *folder)
{
    if (!folder)
        return;
    g_free(folder->path);
    symbolizer_free(folder->symbolizer);
    g_hash_table_unref(folder->builds);
    g_hash_table_unref(folder->warned);
    g_free(folder);
}

/* smolder's frames carry the address itself; other tools' tell only the offset in the file. */
static bool find_address(const Build *build, const Profile *profile, const Frame *frame,
                         uint64_t *address)
{
    *address = frame->address;
    if (!profile_read_info(profile)->foreign)
        return true;
    for (const CodeSegment *code = build->code; code < build->code + SUMMARY_MAX_SEGMENTS; code++) {
        if (frame->address - code->offset < code->size) {
            *address += code->address - code->offset;
            return true;
        }
    }
    return false;
}

typedef struct {
    const Build *build;
    uint64_t address;
    FrameId frame;
} Question;

static int compare_questions(const void *a, const void *b)
{
    uint64_t left = ((const Question *)a)->build->richest_id;
    uint64_t right = ((const Question *)b)->build->richest_id;
    return (left > right) - (left < right);
}

static GArray *gather_questions(SymbolFolder *folder, const Profile *profile)
{
    GArray *questions = g_array_new(false, false, sizeof(Question));
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        Frame frame = profile_frame(profile, id);
        if (!frame.unnamed || !*frame.build_id)
            continue;
        g_autofree char *build_id = g_ascii_strdown(frame.build_id, -1);
        Question question = {g_hash_table_lookup(folder->builds, build_id), 0, id};
        if (question.build && find_address(question.build, profile, &frame, &question.address))
            g_array_append_val(questions, question);
        else if (g_hash_table_add(folder->warned, g_strdup(build_id)))
            g_warning("%s has no %s with the build ID of %s, %s", folder->path,
                      question.build ? "program, only a debug file," : "file", frame.module,
                      build_id);
    }
    g_array_sort(questions, compare_questions);
    return questions;
}

/* The frames of the copy that stand for one of the source's. */
typedef struct {
    uint32_t start, count;
} Run;

typedef struct {
    const Profile *from;
    Profile *into;
    Run *runs;
    GArray *frames, *stack;
    ServiceId service;
} Naming;

static void add_frame(Naming *naming, FrameId source, const Frame *frame)
{
    if (naming->runs[source].count++ == 0)
        naming->runs[source].start = naming->frames->len;
    FrameId id = profile_intern_frame(naming->into, frame);
    g_array_append_val(naming->frames, id);
}

static void add_answer(Naming *naming, FrameId source, const SymbolAnswer *answer)
{
    Frame frame = profile_frame(naming->from, source);
    frame.unnamed = false;
    for (uint32_t i = 0; i < answer->line_count; i++) {
        frame.function = answer->lines[i].function;
        frame.system_name = answer->lines[i].system_name;
        frame.file = answer->lines[i].file;
        frame.line = answer->lines[i].line;
        frame.start_line = answer->lines[i].start_line;
        frame.inlined = i > 0;
        add_frame(naming, source, &frame);
    }
}

/* The questions are about one build. */
static void answer_questions(Symbolizer *symbolizer, Naming *naming, const Question *questions,
                             size_t count)
{
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = questions[i].address;

    const Build *build = questions->build;
    g_auto(Fd) fd = open(build->richest, O_PATH | O_CLOEXEC);
    /* Its DWARF may go on in other files: .dwo, .dwp or dwz's. */
    g_auto(Fd) root_fd = open("/", O_PATH | O_CLOEXEC);
    g_autofree char *path = g_canonicalize_filename(build->richest, NULL);
    SymbolFile file = {build->richest_id, fd, root_fd, path, .by_address = true};
    g_autoptr(GError) error = NULL;
    g_autoptr(SymbolBatch) batch = symbolizer_names(symbolizer, &file, addresses, count, &error);
    if (!batch)
        g_warning("no names from %s: %s", build->richest, error->message);
    for (size_t i = 0; batch && i < count; i++)
        add_answer(naming, questions[i].frame, &batch->answers[i]);
}

static void copy_sample(const Sample *sample, void *context)
{
    Naming *naming = context;
    g_array_set_size(naming->stack, 0);
    for (size_t i = 0; i < sample->frame_count; i++) {
        FrameId source = sample->frames[i];
        if (naming->runs[source].count == 0) {
            Frame frame = profile_frame(naming->from, source);
            add_frame(naming, source, &frame);
        }
        Run run = naming->runs[source];
        g_array_append_vals(naming->stack, &g_array_index(naming->frames, FrameId, run.start),
                            run.count);
    }
    Sample copy = *sample;
    copy.service = naming->service;
    copy.frames = (const FrameId *)naming->stack->data;
    copy.frame_count = naming->stack->len;
    profile_add(naming->into, &copy);
}

Profile *symbol_folder_name(SymbolFolder *folder, const Profile *profile)
{
    g_autofree Run *runs = g_new0(Run, profile_frame_count(profile));
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(FrameId));
    Profile *named = profile_new(profile_column(profile, 0), profile_column_count(profile));
    *profile_info(named) = *profile_read_info(profile);
    Naming naming = {profile, named, runs, frames, stack, 0};

    g_autoptr(GArray) gathered = gather_questions(folder, profile);
    const Question *questions = (const Question *)gathered->data;
    for (size_t first = 0, end = 1; end <= gathered->len; end++) {
        if (end < gathered->len && questions[end].build == questions[first].build)
            continue;
        answer_questions(folder->symbolizer, &naming, questions + first, end - first);
        first = end;
    }

    for (ServiceId service = 0; service < profile_service_count(profile); service++) {
        size_t count;
        const Label *labels = profile_service_labels(profile, service, &count);
        naming.service =
            profile_intern_service(named, profile_service_name(profile, service), labels, count);
        for (size_t column = 0; column < profile_column_count(profile); column++)
            service_add_uncertainty(named, naming.service, column,
                                    service_uncertainty(profile, service, column));
        profile_visit(profile, service, copy_sample, &naming);
    }
    return named;
}
