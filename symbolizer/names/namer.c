#include "symbolizer/names/namer.h"

#include "symbolizer/bisect.h"
#include "symbolizer/names/debug_file.h"
#include "symbolizer/names/resolve.h"

/* Lines take far more room than symbols, so they may fill only a part of the cache. */
#define LINES_SHARE 7
#define CACHE_SHARE 5
/* Beyond what reading DWARF needs, the cache gets this share of the memory besides. */
#define AMPLE_MEMORY ((size_t)32 << 20)
#define SURPLUS_SHARE 6
#define IN_USE_US (2 * G_TIME_SPAN_MINUTE)
#define FILE_OVERHEAD 2048

/* Somebody may follow the advice, so what lacked something is looked at again after a while. */
static const struct {
    const char *advice;
    int64_t lifetime;
} LACKS[] = {
    [LACK_NONE] = {"", G_TIME_SPAN_DAY},
    [LACK_SPLIT_UNITS] = {"no source lines of inlined calls: no .dwo or .dwp file of this build",
                          5 * G_TIME_SPAN_MINUTE},
    [LACK_SPLIT_UNPACKING] = {"no source lines of inlined calls: its .dwo or .dwp file is corrupt, "
                              "or over symbol-memory",
                              5 * G_TIME_SPAN_MINUTE},
    [LACK_SYMBOLS] = {"no symbols: install its -dbgsym package", 5 * G_TIME_SPAN_MINUTE},
    [LACK_WRONG_BUILD] = {"its debug file is from another build: install the one that matches",
                          5 * G_TIME_SPAN_MINUTE},
    [LACK_DOWNLOADING] = {"no symbols yet: debuginfod is being asked for them", 0},
    [LACK_UNREADABLE] = {"its debug file could not be opened: check its permissions",
                         G_TIME_SPAN_MINUTE},
    [LACK_ROOM] = {"no source lines for some functions: raise memory in [limits]", G_TIME_SPAN_DAY},
    [LACK_LINES] =
        {"no source lines: its DWARF is corrupt, or over symbol-memory or symbol-timeout",
         G_TIME_SPAN_DAY},
};

typedef struct {
    uint64_t offset, size, address;
} Extent;

typedef struct {
    size_t all, lines;
} CacheBytes;

typedef struct {
    uint64_t id, version; /* as in the request */
    GList link;           /* in Namer.by_age */
    char *build_id;
    GArray *extents;
    KnownNames *known;
    CacheBytes bytes; /* as counted in Namer.bytes */
    Findings findings;
    int64_t created, used;
    size_t missing_bytes; /* when it was last read */
} File;

struct Namer {
    ChildSetup setup;
    FileOpener open_file;
    GHashTable *files;
    GQueue by_age; /* most recently used first */
    CacheBytes bytes, max_bytes;
    size_t missing_bytes;
    bool has_left_holes;
};

static void file_free(void *data)
{
    File *file = data;
    g_free(file->build_id);
    g_array_unref(file->extents);
    known_names_free(file->known);
    g_free(file);
}

Namer *namer_new(const ChildSetup *setup, FileOpener open_file)
{
    size_t memory = setup->memory_bytes, surplus = memory - MIN(memory, AMPLE_MEMORY);
    Namer *namer = g_new(Namer, 1);
    *namer = (Namer){
        .setup = *setup,
        .open_file = open_file,
        .files = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, file_free),
        .max_bytes = {memory / CACHE_SHARE + surplus / SURPLUS_SHARE, memory / LINES_SHARE},
    };
    return namer;
}

void namer_free(Namer *namer)
{
    if (!namer)
        return;
    g_hash_table_unref(namer->files);
    g_free(namer);
}

static void set_bytes(Namer *namer, File *file, CacheBytes bytes)
{
    namer->bytes.all += bytes.all - file->bytes.all;
    namer->bytes.lines += bytes.lines - file->bytes.lines;
    file->bytes = bytes;
}

static void forget(Namer *namer, File *file)
{
    namer->has_left_holes = true;
    set_bytes(namer, file, (CacheBytes){0});
    g_queue_unlink(&namer->by_age, &file->link);
    g_hash_table_remove(namer->files, &file->id);
}

static bool is_idle(const File *file)
{
    return g_get_monotonic_time() - file->used > IN_USE_US;
}

/* Idle files give theirs up. */
static size_t room_for_lines(const Namer *namer)
{
    size_t taken = 0;
    for (GList *link = namer->by_age.head; link && !is_idle(link->data); link = link->next)
        taken += ((File *)link->data)->bytes.lines;
    return namer->max_bytes.lines - MIN(taken, namer->max_bytes.lines);
}

static bool is_stale(const Namer *namer, const File *file)
{
    size_t all = namer->setup.memory_bytes;
    Lack lack = file->findings.lack;
    bool may_fit_now = (lack == LACK_LINES &&
                        is_more_room(all - file->missing_bytes, all - namer->missing_bytes)) ||
                       (lack == LACK_ROOM && room_for_lines(namer) > namer->max_bytes.lines / 4);
    return may_fit_now || g_get_monotonic_time() - file->created >= LACKS[lack].lifetime;
}

/* What a debug file has told cannot be learnt again once it has gone. */
static bool has_lost_debug_file(const Namer *namer, const File *file, ElfFile *subject)
{
    Lack lack;
    g_autoptr(ElfFile) debug =
        file->findings.had_debug_file ? debug_file_find(subject, namer->open_file, &lack) : NULL;
    return file->findings.had_debug_file && !debug;
}

static size_t room_for_dwarf(const Namer *namer)
{
    size_t all = namer->setup.memory_bytes;
    return (all - MIN(namer->bytes.all + namer->missing_bytes, all)) / 4 * 3;
}

/* Tries one address of a split unit that was missing, and keeps nothing. */
static bool finds_missed_unit(const Namer *namer, const File *file, ElfFile *subject)
{
    ResolveOptions options = {
        .open_file = namer->open_file,
        .lines = LINES_WANTED,
        .limits.memory_bytes = room_for_dwarf(namer),
        .limits.cpu_us = namer->setup.timeout_ns / 1000 / 4,
        .limits.known_bytes = namer->max_bytes.lines / 3,
    };
    Findings findings = {0};
    g_autoptr(KnownNames) known = known_names_new(false);
    resolve(subject, &file->findings.split.missed, 1, &options, &findings, known);
    return findings.split.has_found;
}

/* Split units that have been read may be gone by now, and reading all again in vain is dear. */
static bool is_worth_relearning(const Namer *namer, const File *file, const NamesRequest *request,
                                ElfFile *subject)
{
    const Findings *findings = &file->findings;
    if (lack_is_split(findings->lack))
        return (request->lines == LINES_WANTED || request->lines == LINES_TO_KEEP) &&
               finds_missed_unit(namer, file, subject);
    return (findings->lack || !findings->split.has_found) &&
           !has_lost_debug_file(namer, file, subject);
}

/* For a file that is stale, or of another version. NULL if it had to be forgotten. */
static File *renew(Namer *namer, File *file, const NamesRequest *request, ElfFile *subject)
{
    bool is_same = file->version == request->version ||
                   (*file->build_id && g_str_equal(file->build_id, subject->build_id));
    bool is_due = is_stale(namer, file);
    if (!is_same || (is_due && is_worth_relearning(namer, file, request, subject))) {
        forget(namer, file);
        return NULL;
    }
    file->version = request->version;
    if (is_due)
        file->created = g_get_monotonic_time();
    return file;
}

static GArray *read_extents(const Image *image, bool by_address)
{
    GArray *extents = g_array_new(false, false, sizeof(Extent));
    if (by_address)
        return g_array_append_vals(extents, &(Extent){.size = UINT64_MAX}, 1);
    for (size_t i = 0; i < image->segment_count; i++) {
        const Segment *segment = &image->segments[i];
        Extent extent = {segment->offset, segment->region.bytes.left, segment->region.address};
        /* Segments may share bytes of the file, and a sample was in the executable one. */
        g_array_insert_val(extents, segment->executable ? 0 : extents->len, extent);
    }
    return extents;
}

static File *remember(Namer *namer, const NamesRequest *request, ElfFile *subject)
{
    File *file = g_new(File, 1);
    *file = (File){
        .id = request->file_id,
        .version = request->version,
        .link = {.data = file},
        .build_id = g_strdup(subject->build_id),
        .extents = read_extents(&subject->image, request->by_address),
        .known = known_names_new(namer->setup.full_names),
        .created = g_get_monotonic_time(),
    };
    g_hash_table_insert(namer->files, &file->id, file);
    g_queue_push_head_link(&namer->by_age, &file->link);
    set_bytes(namer, file, (CacheBytes){.all = FILE_OVERHEAD});
    return file;
}

static void recount(Namer *namer, File *file)
{
    size_t all = FILE_OVERHEAD + known_names_bytes(file->known);
    set_bytes(namer, file, (CacheBytes){all, file->findings.line_bytes});
}

static void start_afresh(Namer *namer, File *file)
{
    namer->has_left_holes = true;
    known_names_free(file->known);
    file->known = known_names_new(namer->setup.full_names);
    file->findings.line_bytes = 0;
    recount(namer, file);
}

static void note_use(Namer *namer, File *file)
{
    g_queue_unlink(&namer->by_age, &file->link);
    g_queue_push_head_link(&namer->by_age, &file->link);
    file->used = g_get_monotonic_time();
}

static size_t symbol_bytes(const File *file)
{
    return file->bytes.all - file->bytes.lines - FILE_OVERHEAD;
}

/* NULL if none has any. */
static File *file_with_most_symbols(const Namer *namer, bool with_lines)
{
    File *most = NULL;
    for (GList *link = namer->by_age.head; link; link = link->next) {
        File *file = link->data;
        if ((file->bytes.lines > 0) == with_lines &&
            symbol_bytes(file) > (most ? symbol_bytes(most) : 0))
            most = file;
    }
    return most;
}

/* Files come round in the same order in every window. If each pushed out the oldest, then once they
 * did not all fit, none would be there when its turn came. So only idle ones go by age. Of the
 * others symbols go, since they are cheap to read and come back the same. May forget `file` too. */
static void keep_within_limits(Namer *namer, File *file, Lines lines)
{
    const CacheBytes *bytes = &namer->bytes, *max = &namer->max_bytes;
    while ((bytes->all > max->all || bytes->lines > max->lines) &&
           is_idle(namer->by_age.tail->data))
        forget(namer, namer->by_age.tail->data);
    if (lines == LINES_WANTED && bytes->lines > max->lines)
        start_afresh(namer, file);

    while (bytes->all > max->all) {
        File *most = file_with_most_symbols(namer, false) ?: file_with_most_symbols(namer, true);
        if (!most) {
            forget(namer, namer->by_age.tail->data);
            continue;
        }
        /* Its lines would come and go. */
        if (most->bytes.lines > 0 && lines != LINES_WANTED)
            most->findings.lack = LACK_LINES;
        start_afresh(namer, most);
    }
}

static bool find_address(const File *file, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < file->extents->len; i++) {
        const Extent *extent = &g_array_index(file->extents, Extent, i);
        if (offset - extent->offset < extent->size) {
            *address = offset - extent->offset + extent->address;
            return true;
        }
    }
    return false;
}

/* Sorted. */
static GArray *unknown_addresses(const File *file, const NamesRequest *request)
{
    GArray *unknown = g_array_new(false, false, sizeof(uint64_t));
    for (size_t i = 0; i < request->count; i++) {
        uint64_t address, low = 0, high = 0;
        if (find_address(file, request->offsets[i], &address) &&
            known_names_find_gap(file->known, address, &low, &high))
            g_array_append_val(unknown, address);
    }
    g_array_sort(unknown, compare_addresses);
    return unknown;
}

static void learn(Namer *namer, File *file, ElfFile *subject, const NamesRequest *request,
                  const GArray *addresses, KnownNames *known)
{
    if (file->findings.lack != LACK_LINES)
        file->missing_bytes = namer->missing_bytes;
    bool to_keep = request->lines == LINES_TO_KEEP;
    ResolveOptions options = {
        .open_file = namer->open_file,
        .lines = request->lines,
        .limits.memory_bytes = room_for_dwarf(namer),
        .limits.cpu_us = namer->setup.timeout_ns / 1000 / 2,
        .limits.known_bytes =
            to_keep ? known_names_bytes(known) + room_for_lines(namer) : namer->max_bytes.lines / 3,
        .limits.whole_only = to_keep,
    };
    namer->has_left_holes |= resolve(subject, (const uint64_t *)addresses->data, addresses->len,
                                     &options, &file->findings, known);
}

static GBytes *write_answers(const File *file, const KnownNames *passing,
                             const NamesRequest *request)
{
    g_autoptr(BatchWriter) writer = batch_writer_new();
    for (size_t i = 0; i < request->count; i++) {
        SymbolLine room[BATCH_MAX_LINES];
        SymbolAnswer answer = {.address = request->offsets[i], .entry = request->offsets[i]};
        uint64_t address;
        if (find_address(file, request->offsets[i], &address) &&
            !known_names_find(file->known, address, &answer, room) && passing)
            known_names_find(passing, address, &answer, room);
        batch_writer_add(writer, &answer);
    }
    return batch_writer_finish(writer, file->build_id, LACKS[file->findings.lack].advice);
}

static bool open_subject(const Namer *namer, ElfFile **subject, GError **error)
{
    if (!*subject)
        *subject = elf_file_take(namer->open_file(PLACE_SUBJECT, ""), error);
    return *subject != NULL;
}

GBytes *namer_answer(Namer *namer, const NamesRequest *request, size_t missing_bytes,
                     GError **error)
{
    namer->missing_bytes = missing_bytes;
    namer->has_left_holes = false;
    g_autoptr(ElfFile) subject = NULL;
    File *file = g_hash_table_lookup(namer->files, &request->file_id);
    if (!file || file->version != request->version || is_stale(namer, file)) {
        if (!open_subject(namer, &subject, error))
            return NULL;
        namer->has_left_holes = file && is_stale(namer, file);
        file = (file ? renew(namer, file, request, subject) : NULL)
                   ?: remember(namer, request, subject);
    }
    note_use(namer, file);

    /* Names without their lines serve this answer only. */
    g_autoptr(KnownNames) passing =
        request->lines == LINES_PUT_OFF ? known_names_new(namer->setup.full_names) : NULL;
    g_autoptr(GArray) unknown = unknown_addresses(file, request);
    if (unknown->len > 0) {
        if (!open_subject(namer, &subject, error))
            return NULL;
        learn(namer, file, subject, request, unknown, passing ?: file->known);
    }
    GBytes *batch = write_answers(file, passing, request);
    recount(namer, file);
    keep_within_limits(namer, file, request->lines);
    return batch;
}

bool namer_has_left_holes(const Namer *namer)
{
    return namer->has_left_holes;
}
