#include "capture/row_loader.h"

#include "base/units.h"

/* Rarely run programs are met for hours, and starting the child costs more than most tables. */
#define IDLE_BEFORE_REST_NS (300 * NS_PER_S)
#define LONG_SLEEP_NS (3600 * NS_PER_S)
/* When the tables in use do not all fit, they would push each other out without end. So loading a
 * table again gets one part in RELOAD_SHARE of the time, and may run that far ahead. */
#define RELOAD_SHARE 50
#define RELOAD_CREDIT_NS (60 * NS_PER_S)

#define POOL_ADVICE "raise memory or row-pool in [limits]"

struct RowLoader {
    Sampler *sampler;
    Files *files;
    RowPool *pool;
    Symbolizer *symbolizer;
    GThread *thread;
    _Atomic bool stopping;
    int64_t reloads_paid_until_ns;
};

Problem problem_of(const GError *error)
{
    switch (error->code) {
    case SYMBOLIZER_ERROR_SYSTEM:
        return PROBLEM_PASSING;
    case SYMBOLIZER_ERROR_TOO_BIG:
        return PROBLEM_NO_TABLE;
    case SYMBOLIZER_ERROR_TIMEOUT:
        return PROBLEM_SLOW;
    default:
        return PROBLEM_BAD_FILE;
    }
}

static int64_t last_use(uint32_t owner, void *files)
{
    return files_last_use(files, owner);
}

static void install(RowLoader *loader, uint32_t id, GBytes *table)
{
    g_autoptr(GArray) evicted = g_array_new(false, false, sizeof(uint32_t));
    uint32_t place = row_pool_reserve(loader->pool, id, g_bytes_get_size(table), last_use,
                                      loader->files, evicted);
    if (!place) {
        files_set_problem(loader->files, id, PROBLEM_NO_TABLE,
                          "its unwind table is larger than the row pool: " POOL_ADVICE);
        return;
    }
    for (guint i = 0; i < evicted->len; i++)
        files_set_table(loader->files, g_array_index(evicted, uint32_t, i), TABLE_NOT_LOADED);
    if (evicted->len)
        sampler_wait(loader->sampler);
    row_pool_write(loader->pool, place, table);
    files_set_table(loader->files, id, place);
}

/* Some compilers write code through one mapping of a memory file and run it from another. .NET's
 * assemblies hold code that its compiler made in advance. */
static bool holds_generated_code(const char *path)
{
    return g_str_has_prefix(path, "/memfd:") || g_str_has_suffix(path, ".dll");
}

static void load(RowLoader *loader, const FileLoan *loan)
{
    uint32_t id = loan->file.id;
    /* This takes a fraction of the time, and samples can take Python's frames without the rows. */
    PythonInterpreter python = symbolizer_python(loader->symbolizer, &loan->file);
    files_set_python(loader->files, id, &python);

    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) table = symbolizer_rows(loader->symbolizer, &loan->file, &error);
    bool is_not_elf = g_error_matches(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE);

    if (is_not_elf && holds_generated_code(loan->file.path))
        files_set_table(loader->files, id, TABLE_JIT);
    else if (!file_loan_is_intact(loan))
        files_set_problem(loader->files, id, PROBLEM_BAD_FILE, OVERWRITTEN);
    else if (!table)
        files_set_problem(loader->files, id, problem_of(error), error->message);
    else
        install(loader, id, table);
}

static void serve(RowLoader *loader, uint32_t id)
{
    g_autoptr(FileLoan) loan = files_lend(loader->files, id);
    int64_t began = monotonic_ns();
    if (loan->file.fd < 0) {
        files_set_problem(loader->files, id, PROBLEM_PASSING, loan->problem ?: "cannot be read");
    } else if (!loan->was_evicted) {
        load(loader, loan);
    } else if (loader->reloads_paid_until_ns > began + RELOAD_CREDIT_NS) {
        files_set_problem(loader->files, id, PROBLEM_PASSING,
                          "the unwind tables in use do not all fit: " POOL_ADVICE);
    } else {
        load(loader, loan);
        loader->reloads_paid_until_ns =
            MAX(loader->reloads_paid_until_ns, began) + (monotonic_ns() - began) * RELOAD_SHARE;
    }
}

static void *run(void *data)
{
    RowLoader *loader = data;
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

RowLoader *row_loader_new(Sampler *sampler, Files *files, RowPool *pool,
                          const SymbolizerOptions *options)
{
    RowLoader *loader = g_new0(RowLoader, 1);
    loader->sampler = sampler;
    loader->files = files;
    loader->pool = pool;
    loader->symbolizer = symbolizer_new(options);
    loader->thread = g_thread_new("rows", run, loader);
    return loader;
}

void row_loader_free(RowLoader *loader)
{
    if (!loader)
        return;
    loader->stopping = true;
    files_stop_wanting(loader->files);
    g_thread_join(loader->thread);
    symbolizer_free(loader->symbolizer);
    g_free(loader);
}

SymbolizerStats row_loader_stats(RowLoader *loader)
{
    return symbolizer_stats(loader->symbolizer);
}
