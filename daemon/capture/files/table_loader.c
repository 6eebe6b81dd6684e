#include "capture/files/table_loader.h"

#include "capture/files/reload_budget.h"
#include "capture/runtimes/runtimes.h"

/* Rarely run programs are met for hours, and starting the child costs more than most tables. */
#define IDLE_BEFORE_REST_NS (300 * NS_PER_S)
#define LONG_SLEEP_NS (3600 * NS_PER_S)
/* Enough for all but the largest files, which are tried again with all that a job can have. */
#define FIRST_TRY_BYTES (4 * MIB)
#define MEMORY_PATIENCE_NS (2 * NS_PER_S)
#define MAX_MEMORY_TURNS 6

#define POOL_ADVICE "raise memory or row-pool in [limits]"

struct TableLoader {
    Files *files;
    RowPool *pool;
    Symbolizer *symbolizer;
    size_t symbolizer_bytes;
    GThread *thread;
    _Atomic bool stopping;
    ReloadBudget reloads;
};

/* On a busy host, naming one large file can take several turns. Samples wait for the table
 * meanwhile, which is better than their failing. */
static bool await_room(const TableLoader *loader, Lease *job, size_t least, size_t most)
{
    for (int turn = 0; turn < MAX_MEMORY_TURNS && !loader->stopping; turn++) {
        if (lease_await(job, least, most, MEMORY_PATIENCE_NS))
            return true;
        if (!memory_leased(ACCOUNT_NAMING))
            break;
    }
    return false;
}

/* The child needs its memory first. Then the lease holds the table, and the pool's copy of it. */
static GBytes *build(TableLoader *loader, const FileLoan *loan, Lease *job, size_t least,
                     size_t most, GError **error)
{
    if (!await_room(loader, job, least, most)) {
        g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM,
                    "no memory was free for its unwind table: " POOL_ADVICE);
        return NULL;
    }
    symbolizer_set_room(loader->symbolizer, job->bytes, (job->bytes - row_pool_price(0)) / 2);

    /* This takes a fraction of the time, and samples can take a runtime's frames without the rows.
     * If it fails there is no table either, so that both are tried again. */
    struct runtime_facts facts;
    if (!symbolizer_runtime(loader->symbolizer, &loan->file, &facts, error))
        return NULL;
    files_set_runtime(loader->files, loan->file.id, &facts);
    FileSummary summary = symbolizer_summary(loader->symbolizer, &loan->file);
    files_set_segments(loader->files, loan->file.id, &summary);
    return symbolizer_rows(loader->symbolizer, &loan->file, error);
}

static bool is_too_big(const GError *error)
{
    return g_error_matches(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_TOO_BIG);
}

/* Caches in use give way for a file only until that has been in vain. */
static GBytes *build_in_any_room(TableLoader *loader, const FileLoan *loan, Lease *job,
                                 GError **error)
{
    size_t most = row_pool_price(2 * loader->symbolizer_bytes);
    size_t sure = MIN(memory_floor(ACCOUNT_WORK), most), usual = MIN(FIRST_TRY_BYTES, sure);
    GBytes *table = build(loader, loan, job, usual, sure, error);
    if (!is_too_big(*error))
        return table;
    g_clear_error(error);
    lease_end(job);
    memory_make_room(ACCOUNT_WORK, most, false);
    table = build(loader, loan, job, loan->was_too_big ? usual : sure, most, error);
    if (is_too_big(*error))
        files_note_too_big(loader->files, loan->file.id);
    return table;
}

static void place(TableLoader *loader, uint32_t id, GBytes *table, Lease *job)
{
    RowPoolOutcome outcome = row_pool_add(loader->pool, id, table, job);
    if (outcome == ROWS_TOO_LARGE)
        files_set_problem(loader->files, id, PROBLEM_NO_TABLE,
                          "its unwind table is larger than the row pool: " POOL_ADVICE);
    else if (outcome == ROWS_NO_SLAB)
        files_set_problem(loader->files, id, PROBLEM_PASSING,
                          "the kernel had no memory or descriptor for its unwind table");
}

static void load(TableLoader *loader, const FileLoan *loan)
{
    uint32_t id = loan->file.id;
    g_auto(Lease) job = {ACCOUNT_WORK, 0};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) table = build_in_any_room(loader, loan, &job, &error);
    bool is_not_elf = g_error_matches(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE);

    if (is_not_elf && runtime_generates_code_in(loan->file.path, true))
        files_set_table(loader->files, id, TABLE_JIT);
    else if (!file_loan_is_intact(loan))
        files_set_problem(loader->files, id, PROBLEM_BAD_FILE, OVERWRITTEN);
    else if (!table)
        files_set_problem(loader->files, id, problem_of(error), error->message);
    else
        place(loader, id, table, &job);
}

static void serve(TableLoader *loader, uint32_t id)
{
    g_autoptr(FileLoan) loan = files_lend(loader->files, id);
    int64_t began = monotonic_ns();
    if (loan->file.fd < 0) {
        files_set_problem(loader->files, id, PROBLEM_PASSING, loan->problem ?: "cannot be read");
    } else if (!loan->was_evicted) {
        load(loader, loan);
    } else if (!reload_is_affordable(&loader->reloads, loan->stamp.size, began)) {
        files_set_problem(loader->files, id, PROBLEM_PASSING,
                          "the unwind tables in use do not all fit: " POOL_ADVICE);
    } else {
        int64_t worked_before = symbolizer_stats(loader->symbolizer).cpu_ns;
        load(loader, loan);
        int64_t work_ns = MAX(symbolizer_stats(loader->symbolizer).cpu_ns - worked_before, 0);
        reload_charge(&loader->reloads, loan->stamp.size, began, work_ns);
    }
    /* The pool may have grown into what is kept for the tables that cannot wait. */
    if (!memory_leased(ACCOUNT_WORK) && !memory_leased(ACCOUNT_NAMING))
        memory_make_room(ACCOUNT_WORK, 0, true);
}

static void *run(void *data)
{
    TableLoader *loader = data;
    for (bool resting = false; !loader->stopping;) {
        uint32_t id =
            files_next_wanted(loader->files, resting ? LONG_SLEEP_NS : IDLE_BEFORE_REST_NS);
        resting = id == FILE_NONE;
        if (resting)
            symbolizer_rest(loader->symbolizer);
        else
            serve(loader, id);
    }
    return NULL;
}

TableLoader *table_loader_new(Files *files, RowPool *pool, const SymbolizerOptions *options)
{
    TableLoader *loader = g_new0(TableLoader, 1);
    loader->files = files;
    loader->pool = pool;
    loader->symbolizer = symbolizer_new(options);
    loader->symbolizer_bytes = options->memory_bytes;
    loader->thread = g_thread_new("rows", run, loader);
    return loader;
}

void table_loader_free(TableLoader *loader)
{
    if (!loader)
        return;
    loader->stopping = true;
    files_stop_wanting(loader->files);
    g_thread_join(loader->thread);
    symbolizer_free(loader->symbolizer);
    g_free(loader);
}

SymbolizerStats table_loader_stats(TableLoader *loader)
{
    return symbolizer_stats(loader->symbolizer);
}
