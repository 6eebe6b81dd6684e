/* A debug file has no file offsets to ask a Symbolizer about, so this calls the code behind it. As
 * in a debugger, the files that the user names are read in this process. */
#include "cli/symbol_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "profile/scope_filter.h"
#include "symbolizer/names/resolve.h"

#define DWARF_MEMORY_BYTES (4096 * MIB)

/* The files of one build. */
typedef struct {
    char *richest; /* the one with the most names */
    int richness;
    GArray *code; /* GElf_Phdr: the executable segments, if any file holds the code itself */
} Build;

struct SymbolFolder {
    char *path;
    GHashTable *builds; /* by build ID */
    GHashTable *warned;
};

static void build_free(void *data)
{
    Build *build = data;
    g_free(build->richest);
    g_array_unref(build->code);
    g_free(build);
}

static ElfFile *open_elf(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return elf_file_take(fd < 0 ? -errno : fd, NULL);
}

static void consider_file(SymbolFolder *folder, const char *path)
{
    g_autoptr(ElfFile) file = open_elf(path);
    if (!file || !*file->build_id)
        return;
    Build *build = g_hash_table_lookup(folder->builds, file->build_id);
    if (!build) {
        build = g_new0(Build, 1);
        build->code = g_array_new(false, false, sizeof(GElf_Phdr));
        g_hash_table_insert(folder->builds, g_strdup(file->build_id), build);
    }
    int richness = 1 + 2 * elf_file_has_section(file, ".symtab") + elf_file_has_dwarf(file);
    if (richness > build->richness) {
        g_free(build->richest);
        build->richest = g_strdup(path);
        build->richness = richness;
    }
    if (build->code->len || !elf_file_has_section(file, ".text"))
        return;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            g_array_append_val(build->code, segment);
}

SymbolFolder *symbol_folder_open(const char *path, GError **error)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = access(path, R_OK) == 0 ? fts_open(roots, FTS_LOGICAL, NULL) : NULL;
    if (!walk) {
        fail_errno(error, "--symbols: cannot read %s", path);
        return NULL;
    }
    SymbolFolder *folder = g_new(SymbolFolder, 1);
    folder->path = g_strdup(path);
    folder->builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, build_free);
    folder->warned = name_set_new();
    elf_version(EV_CURRENT);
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
    for (size_t i = 0; i < build->code->len; i++) {
        const GElf_Phdr *segment = &g_array_index(build->code, GElf_Phdr, i);
        if (frame->address - segment->p_offset < segment->p_filesz) {
            *address += segment->p_vaddr - segment->p_offset;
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
    const Question *left = a, *right = b;
    int order =
        left->build == right->build ? 0 : strcmp(left->build->richest, right->build->richest);
    return order ? order : (left->address > right->address) - (left->address < right->address);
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
        frame.inlined = i > 0;
        add_frame(naming, source, &frame);
    }
}

static int open_nothing(G_GNUC_UNUSED Place place, G_GNUC_UNUSED const char *name)
{
    return -ENOENT;
}

/* The questions are about one build, in order of address. */
static void answer_questions(Naming *naming, const Question *questions, size_t count)
{
    g_autoptr(ElfFile) file = open_elf(questions->build->richest);
    if (!file)
        return;
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || questions[i].address != questions[i - 1].address)
            addresses[distinct++] = questions[i].address;

    ResolveOptions options = {
        .open_file = open_nothing,
        .lines = LINES_WANTED,
        .limits.memory_bytes = DWARF_MEMORY_BYTES,
        .limits.known_bytes = DWARF_MEMORY_BYTES,
        .limits.deadline = INT64_MAX,
    };
    g_autoptr(KnownNames) known = known_names_new(false);
    resolve(file, addresses, distinct, &options, &(Findings){0}, known);
    for (size_t i = 0; i < count; i++) {
        SymbolLine room[BATCH_MAX_LINES];
        SymbolAnswer answer = {0};
        if (known_names_find(known, questions[i].address, &answer, room))
            add_answer(naming, questions[i].frame, &answer);
    }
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
        answer_questions(&naming, questions + first, end - first);
        first = end;
    }

    for (ServiceId service = 0; service < profile_service_count(profile); service++) {
        size_t count;
        const Label *labels = profile_service_labels(profile, service, &count);
        naming.service =
            profile_intern_service(named, profile_service_name(profile, service), labels, count);
        profile_visit(profile, service, copy_sample, &naming);
    }
    return named;
}
