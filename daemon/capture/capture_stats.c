#include "base/in_root.h"
#include "capture/capture_private.h"
#include "targets/cgroups.h"

GPtrArray *capture_notes(Capture *capture)
{
    const struct {
        bool applies;
        const char *text;
    } notes[] = {
        {!sampler_kernel_text(capture->tables.sampler),
         "the kernel hides its symbols, so its time is one frame, [kernel]. Naming it takes "
         "CAP_SYSLOG, and kernel.kptr_restrict at 0 or 1."},
        {!sampler_has_cgroups(capture->tables.sampler), NO_CGROUPS},
        {sampler_lacked_task_room(capture->tables.sampler),
         "this kernel's tables of threads have been full, so some waits are counted as overflow, "
         "and a capture of chosen processes may miss their children. Raise \"memory\"."},
        {!can_open_in_roots(),
         "the system call openat2 is refused, so no separate debug file is found, and no name "
         "under "
         "host-root. Take RestrictSUIDSGID out of the unit, or allow the call."},
        {sampler_in_pid_namespace(capture->tables.sampler),
         "smolder runs in a PID namespace, and profiles only the processes in it. On a node of "
         "kind, k3d or minikube that is as it should be; elsewhere, use the host's namespace."},
    };
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(notes); i++)
        if (notes[i].applies)
            g_ptr_array_add(list, g_strdup(notes[i].text));
    for (enum runtime id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++)
        if (sampler_lacks_runtime(capture->tables.sampler, id))
            g_ptr_array_add(
                list,
                g_strdup_printf("this kernel refused to load the walker for %s, so those frames "
                                "are missing. Please report it, with what SMOLDER_DEBUG=1 logs.",
                                RUNTIMES[id]->title));
    files_add_refusals(capture->tables.files, list);
    return list;
}

char *capture_describe_kernel(Capture *capture)
{
    return sampler_describe_kernel(capture->tables.sampler);
}

/* The caller gets a reference to its troubles. */
static Summary read_summary(Capture *capture)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&capture->summary_lock);
    g_array_ref(capture->summary.troubles);
    return capture->summary;
}

static GArray *list_tables(const Tables *tables, const DrainUse *drain)
{
    const Budget *budget = &tables->budget;
    FilesUse files = files_use_now(tables->files);
    const TableUse of_bytes[] = {
        leased_table("row_pool", NULL, row_pool_used_bytes(tables->rows), ACCOUNT_ROWS,
                     budget->row_pool),
        leased_table("stack_store", "capture;open epoch;stack store", drain->store_bytes,
                     ACCOUNT_STACKS, budget->store),
        {"counter", "bytes", drain->counter_bytes, budget->counter, "capture;open epoch;counter"},
        {"spill_file", "bytes", drain->spill_bytes, budget->spill, NULL},
        leased_table("held_stacks", "capture;held stacks", drain->held_bytes, ACCOUNT_COPIES,
                     budget->held_stacks),
        leased_table("paths", "capture;paths", dictionary_bytes(tables->dictionary), ACCOUNT_PATHS,
                     SIZE_MAX),
    };
    const TableUse of_files[] = {
        {"known_files", "entries", files.known, budget->known_files, NULL},
        {"open_files", "entries", files.open, budget->open_files, NULL},
    };
    GArray *list = g_array_new(false, false, sizeof(TableUse));
    g_array_append_vals(list, of_bytes, G_N_ELEMENTS(of_bytes));
    runtimes_list_tables(tables->runtimes, list);
    return g_array_append_vals(list, of_files, G_N_ELEMENTS(of_files));
}

CaptureStats *capture_stats(Capture *capture)
{
    const Tables *tables = &capture->tables;
    Summary summary = read_summary(capture);
    DrainUse drain = drain_use(capture->drain);
    CaptureStats *stats = g_new(CaptureStats, 1);
    *stats = (CaptureStats){
        .samples = summary.samples,
        .spilled = drain.spilled_entries,
        .drains = drain.drains,
        .frequency = summary.frequency,
        .cpus = summary.cpus,
        .left_out = summary.left_out,
        .memory_limit = tables->budget.memory,
        .bpf_map_bytes = sampler_map_bytes(tables->sampler),
        .symbolizers = {table_loader_stats(capture->table_loader),
                        symbol_reader_stats(capture->sources.symbols)},
        .tables = list_tables(tables, &drain),
        .troubles = summary.troubles,
        .notes = capture_notes(capture),
    };
    return stats;
}

void capture_stats_free(CaptureStats *stats)
{
    if (!stats)
        return;
    g_array_unref(stats->tables);
    g_array_unref(stats->troubles);
    g_ptr_array_unref(stats->notes);
    g_free(stats);
}

static void report_map(const char *name, size_t bytes, void *context)
{
    MemoryReport *report = context;
    g_autofree char *path = g_strconcat("capture;BPF maps;", name, NULL);
    report->add(report, path, bytes);
}

void capture_report_memory(Capture *capture, MemoryReport *report)
{
    Summary summary = read_summary(capture);
    g_array_unref(summary.troubles);
    DrainUse drain = drain_use(capture->drain);
    sampler_visit_maps(capture->tables.sampler, report_map, report);
    report->add(report, "capture", sizeof(*capture));
    report->add(report, "capture;BPF loader", sampler_loader_bytes(capture->tables.sampler));
    g_autoptr(GArray) tables = list_tables(&capture->tables, &drain);
    for (guint i = 0; i < tables->len; i++) {
        const TableUse *table = &g_array_index(tables, TableUse, i);
        if (table->memory_path)
            report->add(report, table->memory_path, table->used);
    }
    report->add(report, "capture;open window", summary.profile_bytes);
    report->add(report, "capture;kernel names", summary.kernel_name_bytes);
    report->add(report, "capture;files", files_use_now(capture->tables.files).bytes);
}
