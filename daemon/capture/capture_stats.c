#include "capture/capture_private.h"

GPtrArray *capture_notes(Capture *capture)
{
    g_autofree char *cgroups = cgroup_mount_point();
    const struct {
        bool applies;
        const char *text;
    } notes[] = {
        {!sampler_kernel_text(capture->tables.sampler),
         "the kernel hides its symbols, so its time is one frame, [kernel]. Naming it takes "
         "CAP_SYSLOG, and kernel.kptr_restrict at 0 or 1."},
        {!cgroups, "cgroup v2 is not mounted, so services are named after their executables. Boot "
                   "with systemd.unified_cgroup_hierarchy=1 for the names of units."},
        {sampler_in_pid_namespace(capture->tables.sampler),
         "smolder runs in a PID namespace, so the files of processes outside it cannot be opened. "
         "Use the host's PID namespace to profile them."},
    };
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(notes); i++)
        if (notes[i].applies)
            g_ptr_array_add(list, g_strdup(notes[i].text));
    files_add_python_notes(capture->tables.files, list);
    return list;
}

static Summary read_summary(Capture *capture)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&capture->summary_lock);
    return capture->summary;
}

/* What a table has and could get just now, at most `max`. */
static TableUse leased_table(const char *name, size_t used, size_t room, size_t max)
{
    return (TableUse){name, "bytes", used, MIN(used + room, max)};
}

CaptureStats *capture_stats(Capture *capture)
{
    const Tables *tables = &capture->tables;
    const Budget *budget = &tables->budget;
    Summary summary = read_summary(capture);
    DrainUse drain = drain_use(capture->drain);
    FilesUse files = files_use_now(tables->files);
    JitUse jit = jit_use(tables->jit);
    const TableUse uses[] = {
        leased_table("row_pool", row_pool_used_bytes(tables->rows), memory_room(ACCOUNT_ROWS),
                     budget->row_pool),
        leased_table("stack_store", drain.store_bytes, memory_room(ACCOUNT_STACKS), budget->store),
        {"counter", "bytes", drain.counter_bytes, budget->counter},
        {"spill_file", "bytes", drain.spill_bytes, budget->spill},
        leased_table("held_stacks", drain.held_bytes, memory_room(ACCOUNT_COPIES),
                     budget->held_stacks),
        leased_table("paths", dictionary_bytes(tables->dictionary), memory_room(ACCOUNT_PATHS),
                     SIZE_MAX),
        leased_table("python_code", dictionary_bytes(tables->python_code),
                     memory_room(ACCOUNT_CODE), SIZE_MAX),
        leased_table("jit_index", jit.bytes, memory_room(ACCOUNT_CODE), budget->jit_index),
        {"jit_processes", "entries", jit.processes, budget->jit_processes},
        {"known_files", "entries", files.known, budget->known_files},
        {"open_files", "entries", files.open, budget->open_files},
    };

    CaptureStats *stats = g_new(CaptureStats, 1);
    *stats = (CaptureStats){
        .samples = summary.samples,
        .spilled = drain.spilled_entries,
        .drains = drain.drains,
        .frequency = summary.frequency,
        .cpus = summary.cpus,
        .memory_limit = budget->memory,
        .bpf_map_bytes = sampler_map_bytes(tables->sampler),
        .symbolizers = {table_loader_stats(capture->table_loader),
                        symbol_reader_stats(capture->sources.symbols)},
        .tables = g_array_append_vals(g_array_new(false, false, sizeof(TableUse)), uses,
                                      G_N_ELEMENTS(uses)),
        .troubles = troubles_list(capture->sources.troubles),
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
    DrainUse drain = drain_use(capture->drain);
    sampler_visit_maps(capture->tables.sampler, report_map, report);
    report->add(report, "capture", sizeof(*capture));
    report->add(report, "capture;BPF loader", sampler_loader_bytes(capture->tables.sampler));
    report->add(report, "capture;open epoch;stack store", drain.store_bytes);
    report->add(report, "capture;open epoch;counter", drain.counter_bytes);
    report->add(report, "capture;held stacks", drain.held_bytes);
    report->add(report, "capture;open window", summary.profile_bytes);
    report->add(report, "capture;kernel names", summary.kernel_name_bytes);
    report->add(report, "capture;paths", dictionary_bytes(capture->tables.dictionary));
    report->add(report, "capture;Python code", dictionary_bytes(capture->tables.python_code));
    report->add(report, "capture;JIT index", jit_use(capture->tables.jit).bytes);
    report->add(report, "capture;files", files_use_now(capture->tables.files).bytes);
}
