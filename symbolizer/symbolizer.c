/* The parent's side. It parses no file, and believes nothing that the child says. */
#include "symbolizer/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "symbolizer/debug_copies.h"
#include "symbolizer/debuginfod.h"
#include "symbolizer/sandbox/file_broker.h"
#include "symbolizer/sandbox/process.h"
#include "symbolizer/sandbox/wire.h"
#include "symbolizer/table_check.h"

/* In one call. Only time limits those for PLACE_ROOT, where each unit may have a .dwo file. */
#define MAX_WANTS 32
#define MAX_DYING 16
/* What the child may need for each address of a request, with room to spare. */
#define BYTES_PER_ADDRESS 2048
#define MAX_TROUBLES 1024
#define SET_ASIDE_US (G_TIME_SPAN_MINUTE * 5)

/* What the child is asked to do. A file that ends the child in one job may still do for another. */
typedef enum {
    JOB_ROWS,
    JOB_SYMBOLS,
    JOB_LINES,
    JOB_COUNT
} Job;

typedef struct {
    uint64_t file_id;
    int64_t until;
    GError *errors[JOB_COUNT];
    size_t rooms[JOB_COUNT]; /* that the child had */
} Trouble;

struct Symbolizer {
    SymbolizerOptions options;
    size_t child_bytes, answer_bytes;
    int64_t hurry_after, not_after;
    Process child;
    Debuginfod *debuginfod; /* or NULL */
    DebugCopies *copies;    /* or NULL */
    char *last_path;        /* of the last file that the child has wanted in this call, or NULL */
    int last_root_fd;
    GHashTable *troubles; /* by file ID */
    unsigned restarts;    /* atomic */
};

typedef struct {
    Symbolizer *symbolizer;
    const SymbolFile *file;
    Patience patience;
} Call;

static void trouble_free(void *data)
{
    Trouble *trouble = data;
    for (Job job = 0; job < JOB_COUNT; job++)
        g_clear_error(&trouble->errors[job]);
    g_free(trouble);
}

Symbolizer *symbolizer_new(const SymbolizerOptions *options)
{
    Symbolizer *symbolizer = g_new0(Symbolizer, 1);
    symbolizer->options = *options;
    symbolizer->child_bytes = symbolizer->answer_bytes = options->memory_bytes;
    symbolizer->hurry_after = symbolizer->not_after = INT64_MAX;
    symbolizer->debuginfod = debuginfod_new(options->debuginfod_urls, options->debuginfod_cache,
                                            options->debuginfod_cache_bytes);
    symbolizer->copies = debug_copies_new(options->debug_copies);
    symbolizer->troubles = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, trouble_free);
    return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    process_clear(&symbolizer->child);
    debuginfod_free(symbolizer->debuginfod);
    debug_copies_free(symbolizer->copies);
    g_free(symbolizer->last_path);
    g_hash_table_unref(symbolizer->troubles);
    g_free(symbolizer);
}

void symbolizer_set_room(Symbolizer *symbolizer, size_t child_bytes, size_t answer_bytes)
{
    symbolizer->child_bytes = MIN(child_bytes, symbolizer->options.memory_bytes);
    symbolizer->answer_bytes = MIN(answer_bytes, symbolizer->options.memory_bytes);
}

void symbolizer_set_deadline(Symbolizer *symbolizer, int64_t deadline_ns)
{
    symbolizer->not_after = deadline_ns / 1000;
    symbolizer->hurry_after = (g_get_monotonic_time() + symbolizer->not_after) / 2;
}

void symbolizer_rest(Symbolizer *symbolizer)
{
    process_stop(&symbolizer->child);
}

int symbolizer_pid(Symbolizer *symbolizer)
{
    return g_atomic_int_get(&symbolizer->child.pid);
}

SymbolizerStats symbolizer_stats(Symbolizer *symbolizer)
{
    int pid = symbolizer_pid(symbolizer);
    return (SymbolizerStats){pid, g_atomic_int_get(&symbolizer->restarts),
                             pid ? process_cpu_us(pid) * 1000 : 0};
}

static const GError *known_trouble(Call *call, Job job)
{
    const Trouble *trouble = g_hash_table_lookup(call->symbolizer->troubles, &call->file->id);
    if (!trouble)
        return NULL;
    const GError *error = trouble->errors[job];
    /* A lack of memory may show as a crash. */
    if (error &&
        (error->code == SYMBOLIZER_ERROR_TOO_BIG || error->code == SYMBOLIZER_ERROR_CRASHED) &&
        is_more_room(trouble->rooms[job], call->symbolizer->child_bytes))
        return NULL;
    /* DWARF that was too much once always will be, and symbols are there to fall back on. */
    return error && (job == JOB_LINES || g_get_monotonic_time() <= trouble->until) ? error : NULL;
}

static void set_aside(Call *call, Job job, const GError *error)
{
    GHashTable *troubles = call->symbolizer->troubles;
    Trouble *trouble = g_hash_table_lookup(troubles, &call->file->id);
    if (!trouble) {
        if (g_hash_table_size(troubles) == MAX_TROUBLES)
            g_hash_table_remove_all(troubles);
        trouble = g_new0(Trouble, 1);
        trouble->file_id = call->file->id;
        g_hash_table_insert(troubles, &trouble->file_id, trouble);
    }
    trouble->until = g_get_monotonic_time() + SET_ASIDE_US;
    g_clear_error(&trouble->errors[job]);
    trouble->errors[job] = g_error_copy(error);
    trouble->rooms[job] = call->symbolizer->child_bytes;
}

static void discard_child(Symbolizer *symbolizer)
{
    process_stop(&symbolizer->child);
    g_atomic_int_inc(&symbolizer->restarts);
}

static bool is_too_late(const Call *call, GError **error)
{
    if (g_get_monotonic_time() < call->symbolizer->not_after)
        return false;
    g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM,
                "other files, or a lack of CPU, left no time to read it in this window");
    return true;
}

/* Ends a child that cannot be trusted to go on. `code` is an errno as wire.h has them. */
static bool give_up(Call *call, int code, GError **error)
{
    discard_child(call->symbolizer);
    if (code == ETIMEDOUT && call->patience.left > 0 && is_too_late(call, error))
        return false;
    if (code == EMSGSIZE && call->symbolizer->answer_bytes < call->symbolizer->options.memory_bytes)
        g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_TOO_BIG, TOO_BIG_TEXT);
    else if (code == ETIMEDOUT)
        g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_TIMEOUT,
                    "reading it took more than %g s", call->symbolizer->options.timeout_ns / 1e9);
    else
        g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_CRASHED, "the symbolizer %s on it",
                    code == EPIPE ? "crashed" : "gave a malformed answer");
    return false;
}

static bool send_to_child(Call *call, const WireMessage *message, GError **error)
{
    return wire_send(call->symbolizer->child.socket, message, &call->patience) ||
           give_up(call, errno, error);
}

static bool ensure_child(Call *call, GError **error)
{
    Symbolizer *symbolizer = call->symbolizer;
    if (process_is_alive(&symbolizer->child)) {
        patience_watch(&call->patience, symbolizer->child.pid);
        return true;
    }
    /* Dead between two calls, so through no fault of this file. */
    if (symbolizer->child.pid != 0)
        discard_child(symbolizer);

    const SymbolizerOptions *options = &symbolizer->options;
    ChildSetup setup = {options->memory_bytes, options->timeout_ns, options->full_names};
    WireMessage message = {WIRE_SETUP, .size = sizeof setup, .data = (char *)&setup};
    if (!process_start(&symbolizer->child, error))
        return false;
    patience_watch(&call->patience, symbolizer->child.pid);
    return send_to_child(call, &message, error);
}

static uint64_t lineage_of(const SymbolFile *file)
{
    return file->lineage ?: file->id;
}

/* The path that `name` stands for, and the folder that it is inside; or NULL and errno. */
static char *locate(Call *call, Place place, const char *name, int *root_fd)
{
    const SymbolFile *file = call->file;
    errno = ENOENT;
    *root_fd = AT_FDCWD;
    if (place == PLACE_HOST && !strstr(name, ".."))
        return g_build_filename(DEBUG_FOLDER, name, NULL);
    if (place == PLACE_COPY)
        return debug_copies_find(call->symbolizer->copies, lineage_of(file), name);
    if (place == PLACE_DEBUGINFOD && call->symbolizer->debuginfod)
        return debuginfod_find(call->symbolizer->debuginfod, name);
    if ((place != PLACE_ROOT && place != PLACE_ROOT_DEBUG) || file->root_fd < 0)
        return NULL;

    *root_fd = file->root_fd;
    if (!file->path)
        return g_path_is_absolute(name) ? g_strdup(name) : NULL;
    g_autofree char *folder = g_path_get_dirname(file->path);
    g_autofree char *subject = g_path_get_basename(file->path);
    if (g_str_has_suffix(subject, ".debug"))
        *strrchr(subject, '.') = '\0';
    g_auto(GStrv) halves = g_strsplit(name, SUBJECT_NAME, 2);
    g_autofree char *path = g_strjoinv(subject, halves);
    if (g_path_is_absolute(path))
        return g_steal_pointer(&path);
    return g_build_filename(place == PLACE_ROOT_DEBUG ? DEBUG_FOLDER : "/", folder, path, NULL);
}

/* Sees to it that the child gets one WIRE_FILE. `refusal` keeps why the subject was not sent. */
static bool serve_want(Call *call, const WireMessage *want, GError **refusal, GError **error)
{
    int socket = call->symbolizer->child.socket;
    WireMessage answer = {WIRE_FILE, .detail = EAGAIN};
    if (want->detail == PLACE_SUBJECT) {
        g_clear_error(refusal);
        bool disks_only = process_count_dying(&call->symbolizer->child) >= MAX_DYING;
        return file_broker_send_subject(socket, call->file->fd, disks_only, refusal) ||
               send_to_child(call, &answer, error);
    }

    Symbolizer *symbolizer = call->symbolizer;
    g_autofree char *earlier = g_steal_pointer(&symbolizer->last_path);
    if (want->detail == PLACE_KEEP && earlier)
        debug_copies_make(symbolizer->copies, lineage_of(call->file), want->data,
                          symbolizer->last_root_fd, earlier);
    const char *path = symbolizer->last_path =
        locate(call, want->detail, want->data, &symbolizer->last_root_fd);
    if (!path)
        answer.detail = errno;
    return (path && file_broker_send_path(socket, symbolizer->last_root_fd, path, NULL)) ||
           send_to_child(call, &answer, error);
}

static void read_failure(WireMessage *failure, GError **error)
{
    failure->data[MIN(failure->size, BATCH_MAX_STRING)] = '\0';
    batch_repair_text(failure->data);
    g_set_error_literal(error, SYMBOLIZER_ERROR, MIN(failure->detail, SYMBOLIZER_ERROR_SYSTEM),
                        failure->data);
}

static GBytes *await_result(Call *call, GError **error)
{
    Symbolizer *symbolizer = call->symbolizer;
    g_autoptr(GError) refusal = NULL;
    for (int wants = 0;;) {
        g_auto(WireMessage) message = {0};
        if (!wire_receive(symbolizer->child.socket, symbolizer->answer_bytes, false,
                          &call->patience, &message)) {
            give_up(call, errno, error);
            return NULL;
        }
        if (message.type == WIRE_RESULT)
            return g_bytes_new_take(g_steal_pointer(&message.data), message.size);
        if (message.type == WIRE_WANT && (message.detail == PLACE_ROOT || wants++ < MAX_WANTS)) {
            if (!serve_want(call, &message, &refusal, error))
                return NULL;
            continue;
        }

        if (message.type == WIRE_LAST_WORDS)
            discard_child(symbolizer);
        if (message.type != WIRE_LAST_WORDS && message.type != WIRE_FAILURE)
            give_up(call, EPROTO, error);
        else if (refusal)
            g_propagate_error(error, g_steal_pointer(&refusal));
        else
            read_failure(&message, error);
        return NULL;
    }
}

static bool is_stuck(const Call *call)
{
    return call->patience.stalled > call->symbolizer->options.timeout_ns / 1000 / 2;
}

/* A file that costs us the child is set aside, so that it does not cost one at every call. */
static GBytes *run_job(Call *call, Job job, WireMessage *request, GError **error)
{
    const GError *known = known_trouble(call, job);
    if (known) {
        g_propagate_error(error, g_error_copy(known));
        return NULL;
    }
    if (is_too_late(call, error) || !ensure_child(call, error))
        return NULL;

    request->detail =
        (call->symbolizer->options.memory_bytes - call->symbolizer->child_bytes) / 1024;
    GError *cause = NULL;
    GBytes *result = send_to_child(call, request, &cause) ? await_result(call, &cause) : NULL;
    if (result)
        return result;
    if (call->symbolizer->child.pid == 0 &&
        !g_error_matches(cause, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM))
        set_aside(call, job == JOB_LINES && is_stuck(call) ? JOB_SYMBOLS : job, cause);
    g_propagate_error(error, cause);
    return NULL;
}

static void reject_result(Call *call, Job job, GError **error)
{
    GError *cause = NULL;
    give_up(call, EPROTO, &cause);
    set_aside(call, job, cause);
    g_propagate_error(error, cause);
}

static Call begin_call(Symbolizer *symbolizer, const SymbolFile *file)
{
    g_clear_pointer(&symbolizer->last_path, g_free);
    return (Call){
        symbolizer,
        file,
        {.left = symbolizer->options.timeout_ns / 1000, .not_after = symbolizer->not_after}};
}

GBytes *symbolizer_rows(Symbolizer *symbolizer, const SymbolFile *file, GError **error)
{
    Call call = begin_call(symbolizer, file);
    g_autoptr(GBytes) table = run_job(&call, JOB_ROWS, &(WireMessage){.type = WIRE_ROWS}, error);
    if (table && !table_is_sound(g_bytes_get_data(table, NULL), g_bytes_get_size(table))) {
        reject_result(&call, JOB_ROWS, error);
        return NULL;
    }
    return g_steal_pointer(&table);
}

/* Leaves `answer` as it is on any failure. */
static bool ask_struct(Call call, Job job, WireType type, void *answer, size_t size, GError **error)
{
    g_autoptr(GBytes) result = run_job(&call, job, &(WireMessage){.type = type}, error);
    if (!result)
        return false;
    if (g_bytes_get_size(result) != size) {
        reject_result(&call, job, error);
        return false;
    }
    memcpy(answer, g_bytes_get_data(result, NULL), size);
    return true;
}

bool symbolizer_runtime(Symbolizer *symbolizer, const SymbolFile *file, struct runtime_facts *facts,
                        GError **error)
{
    if (!ask_struct(begin_call(symbolizer, file), JOB_ROWS, WIRE_RUNTIME, facts, sizeof(*facts),
                    error))
        return false;
    if (facts->runtime >= RUNTIME_COUNT)
        facts->runtime = RUNTIME_NONE;
    return true;
}

FileSummary symbolizer_summary(Symbolizer *symbolizer, const SymbolFile *file)
{
    FileSummary summary = {0};
    ask_struct(begin_call(symbolizer, file), JOB_SYMBOLS, WIRE_SUMMARY, &summary, sizeof(summary),
               NULL);
    summary.build_id[SUMMARY_BUILD_ID_CHARS] = '\0';
    return summary;
}

static GBytes *ask_with_text(Call *call, Job job, WireType type, const char *text, GError **error)
{
    return run_job(call, job, &(WireMessage){type, .size = strlen(text), .data = (char *)text},
                   error);
}

static GBytes *ask_sites(Call call, WireType type, const char *text, GError **error)
{
    g_autoptr(GBytes) list = ask_with_text(&call, JOB_SYMBOLS, type, text, error);
    if (list && g_bytes_get_size(list) < sizeof(SiteList)) {
        reject_result(&call, JOB_SYMBOLS, error);
        return NULL;
    }
    return g_steal_pointer(&list);
}

GBytes *symbolizer_sites(Symbolizer *symbolizer, const SymbolFile *file, char **patterns,
                         GError **error)
{
    g_autofree char *lines = patterns ? g_strjoinv("\n", patterns) : NULL;
    return ask_sites(begin_call(symbolizer, file), WIRE_SITES, lines ?: "", error);
}

GBytes *symbolizer_caller_site(Symbolizer *symbolizer, const SymbolFile *file, uint64_t offset,
                               GError **error)
{
    g_autofree char *digits = g_strdup_printf("%" G_GUINT64_FORMAT, offset);
    return ask_sites(begin_call(symbolizer, file), WIRE_CALLER, digits, error);
}

GStrv symbolizer_nearest(Symbolizer *symbolizer, const SymbolFile *file, const char *pattern)
{
    Call call = begin_call(symbolizer, file);
    g_autoptr(GBytes) lines = ask_with_text(&call, JOB_SYMBOLS, WIRE_NEAREST, pattern, NULL);
    /* What has been received ends in a NUL. */
    GStrv hints =
        g_strsplit((lines ? g_bytes_get_data(lines, NULL) : NULL) ?: "", "\n", MAX_NEAREST + 1);
    if (*hints)
        g_clear_pointer(&hints[g_strv_length(hints) - 1], g_free);
    return hints;
}

bool symbolizer_is_inlined(Symbolizer *symbolizer, const SymbolFile *file, const char *pattern)
{
    Call call = begin_call(symbolizer, file);
    g_autoptr(GBytes) answer = ask_with_text(&call, JOB_LINES, WIRE_INLINED, pattern, NULL);
    return answer && g_bytes_get_size(answer);
}

static Lines lines_to_ask(const Symbolizer *symbolizer, Job job)
{
    if (symbolizer->options.symbols_only)
        return LINES_UNWANTED;
    if (job != JOB_LINES)
        return LINES_TOO_COSTLY;
    if (g_get_monotonic_time() > symbolizer->hurry_after)
        return LINES_PUT_OFF;
    return symbolizer->options.recurring ? LINES_TO_KEEP : LINES_WANTED;
}

static SymbolBatch *ask_names(Call *call, Job job, const uint64_t *offsets, size_t count,
                              GError **error)
{
    size_t size = sizeof(NamesRequest) + count * sizeof *offsets;
    g_autofree NamesRequest *names = g_malloc(size);
    *names = (NamesRequest){lineage_of(call->file), lines_to_ask(call->symbolizer, job),
                            call->file->by_address, count, call->file->id};
    if (count > 0)
        memcpy(names->offsets, offsets, count * sizeof *offsets);

    WireMessage request = {WIRE_NAMES, .size = size, .data = (char *)names};
    g_autoptr(GBytes) result = run_job(call, job, &request, error);
    if (!result)
        return NULL;
    SymbolBatch *batch =
        batch_read(g_bytes_get_data(result, NULL), g_bytes_get_size(result), count);
    if (!batch)
        reject_result(call, job, error);
    return batch;
}

static SymbolBatch *name_part(Call *call, const uint64_t *offsets, size_t count, GError **error)
{
    if (!call->symbolizer->options.symbols_only && !known_trouble(call, JOB_LINES) &&
        !known_trouble(call, JOB_SYMBOLS)) {
        g_autoptr(GError) cause = NULL;
        SymbolBatch *batch = ask_names(call, JOB_LINES, offsets, count, &cause);
        if (batch)
            return batch;
        if (!known_trouble(call, JOB_LINES)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        /* Symbols take far fewer reads, so they get their own time. */
        *call = begin_call(call->symbolizer, call->file);
    }
    return ask_names(call, JOB_SYMBOLS, offsets, count, error);
}

SymbolBatch *symbolizer_names(Symbolizer *symbolizer, const SymbolFile *file,
                              const uint64_t *offsets, size_t count, GError **error)
{
    Call call = begin_call(symbolizer, file);
    debug_copies_note_use(symbolizer->copies, lineage_of(file));
    size_t step = symbolizer->child_bytes / BYTES_PER_ADDRESS + 1;
    if (count <= step)
        return name_part(&call, offsets, count, error);

    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)symbol_batch_free);
    for (size_t done = 0; done < count; done += step) {
        SymbolBatch *part = name_part(&call, offsets + done, MIN(step, count - done), error);
        if (!part)
            return NULL;
        g_ptr_array_add(parts, part);
    }
    return batch_join((SymbolBatch **)parts->pdata, parts->len);
}
