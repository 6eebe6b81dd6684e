#include "capture/naming/symbol_reader.h"

#include "base/fd.h"
#include "base/lease.h"
#include "base/own_cost.h"
#include "base/units.h"

/* After this many files of one file system have timed out, the rest are not tried this time. */
#define TIMEOUTS_PER_DEVICE 2
#define MEMORY_PATIENCE_NS NS_PER_S
#define IDLE_AFTER_NS (120 * NS_PER_S)
/* An answer comes when the child is done with the file. It is then held up to four times over. */
#define ANSWER_COPIES 4

struct SymbolReader {
    Files *files;
    size_t max_bytes;
    GHashTable *timeouts; /* by device, in this epoch */

    GMutex lock; /* over the rest, against the trimmer */
    Symbolizer *symbolizer;
    Lease cache;
    size_t heap_bytes; /* the child's, with the holes that it could fill without asking */
    int64_t used_ns;
    int memory_fd; /* tells the memory of `memory_pid`; or -1 */
    int memory_pid;
};

static void close_memory_fd(SymbolReader *reader)
{
    g_auto(Fd) fd = g_steal_fd(&reader->memory_fd);
    reader->memory_pid = 0;
}

static void end_child(SymbolReader *reader)
{
    close_memory_fd(reader);
    symbolizer_rest(reader->symbolizer);
    lease_end(&reader->cache);
    reader->heap_bytes = 0;
}

static bool trim(size_t bytes G_GNUC_UNUSED, bool is_urgent, void *context)
{
    SymbolReader *reader = context;
    if (!g_mutex_trylock(&reader->lock))
        return false;
    bool gives_way =
        reader->cache.bytes && (is_urgent || monotonic_ns() > reader->used_ns + IDLE_AFTER_NS);
    if (gives_way)
        end_child(reader);
    g_mutex_unlock(&reader->lock);
    return gives_way;
}

SymbolReader *symbol_reader_new(Files *files, const SymbolizerOptions *options)
{
    SymbolReader *reader = g_new0(SymbolReader, 1);
    reader->files = files;
    reader->memory_fd = -1;
    reader->max_bytes = options->memory_bytes;
    reader->timeouts = g_hash_table_new(NULL, NULL);
    reader->symbolizer = symbolizer_new(options);
    reader->cache.account = ACCOUNT_SYMBOLS;
    memory_set_trimmer(ACCOUNT_SYMBOLS, trim, reader);
    return reader;
}

void symbol_reader_free(SymbolReader *reader)
{
    if (!reader)
        return;
    memory_set_trimmer(ACCOUNT_SYMBOLS, NULL, NULL);
    close_memory_fd(reader);
    symbolizer_free(reader->symbolizer);
    lease_end(&reader->cache);
    g_hash_table_unref(reader->timeouts);
    g_free(reader);
}

void symbol_reader_begin_epoch(SymbolReader *reader, int64_t deadline_ns)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&reader->lock);
    g_hash_table_remove_all(reader->timeouts);
    symbolizer_set_deadline(reader->symbolizer, deadline_ns);
}

static bool await_room(SymbolReader *reader, Lease *job, GError **error)
{
    size_t most = reader->max_bytes - MIN(reader->cache.bytes, reader->max_bytes / 2);
    memory_make_room(ACCOUNT_NAMING, most, false);
    if (!lease_await(job, MIN(memory_floor(ACCOUNT_NAMING), most), most, MEMORY_PATIENCE_NS)) {
        g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM,
                    "no memory was free for reading it: raise memory in [limits]");
        return false;
    }
    if (reader->heap_bytes > reader->cache.bytes + job->bytes)
        end_child(reader);
    symbolizer_set_room(reader->symbolizer, reader->cache.bytes + job->bytes,
                        job->bytes / ANSWER_COPIES);
    return true;
}

/* This follows every answer, so the file stays open. */
static ProcessMemory child_memory(SymbolReader *reader)
{
    int pid = symbolizer_pid(reader->symbolizer);
    ProcessMemory memory = {0};
    if (pid == reader->memory_pid)
        memory = process_memory_read(reader->memory_fd);
    if (memory.data_bytes)
        return memory;
    close_memory_fd(reader);
    reader->memory_fd = process_memory_open(pid);
    reader->memory_pid = pid;
    return process_memory_read(reader->memory_fd);
}

static void keep_cache(SymbolReader *reader, Lease *job)
{
    ProcessMemory child = child_memory(reader);
    size_t cached = child.anonymous_bytes - MIN(child.anonymous_bytes, SYMBOLIZER_IDLE_BYTES);
    lease_hand_over(job, &reader->cache, cached);
    reader->heap_bytes = child.data_bytes - MIN(child.data_bytes, SYMBOLIZER_IDLE_BYTES);
    reader->used_ns = monotonic_ns();
}

static SymbolBatch *read_names(SymbolReader *reader, const SymbolFile *file,
                               const uint64_t *offsets, size_t count, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&reader->lock);
    g_auto(Lease) job = {ACCOUNT_NAMING, 0};
    if (!await_room(reader, &job, error))
        return NULL;
    SymbolBatch *batch = symbolizer_names(reader->symbolizer, file, offsets, count, error);
    keep_cache(reader, &job);
    return batch;
}

SymbolBatch *symbol_reader_ask(SymbolReader *reader, FileLoan *loan, const uint64_t *offsets,
                               size_t count)
{
    void *device = GSIZE_TO_POINTER(loan->device);
    size_t timeouts = GPOINTER_TO_SIZE(g_hash_table_lookup(reader->timeouts, device));
    if (loan->file.fd < 0 || timeouts >= TIMEOUTS_PER_DEVICE)
        return NULL;

    g_autoptr(GError) error = NULL;
    g_autoptr(SymbolBatch) batch = read_names(reader, &loan->file, offsets, count, &error);
    bool is_intact = file_loan_is_intact(loan);
    if (batch && is_intact)
        return g_steal_pointer(&batch);

    Problem problem = is_intact ? problem_of(error) : PROBLEM_BAD_FILE;
    if (problem == PROBLEM_SLOW)
        g_hash_table_insert(reader->timeouts, device, GSIZE_TO_POINTER(timeouts + 1));
    g_free(loan->problem);
    loan->problem = g_strdup(is_intact ? error->message : OVERWRITTEN);
    files_set_problem(reader->files, loan->file.id, problem, loan->problem);
    return NULL;
}

SymbolizerStats symbol_reader_stats(SymbolReader *reader)
{
    return symbolizer_stats(reader->symbolizer);
}
