#include "capture/probes/prober.h"

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/probes/site_finder.h"
#include "capture/probes/toll.h"

#define LOOK_EVERY_NS (10 * NS_PER_MS)
/* Listing the processes takes at most one part in this of a CPU. */
#define LISTING_SHARE 50
#define MAX_STATUS_BYTES (64 * KIB)

typedef struct {
    uint64_t id;
    guint linked; /* of its offsets */
} ProbedFile;

typedef struct {
    struct listed_process listed; /* only the PID, for a command that has not begun */
    GArray *files;                /* ProbedFile */
    bool is_listed, is_foreign;
} Process;

struct Prober {
    Sampler *sampler;
    uid_t caller;
    int command_pid;
    char *program;
    GStrv functions;
    bool may_be_hot;
    SiteFinder *finder;
    Links *links;
    Toll *toll;
    GHashTable *processes; /* by PID */
    GHashTable *asked;     /* a hash of each struct vanished_call that has been looked into */
    int64_t listing_ns, remains_at_ns;
    _Atomic bool has_remains;
    GThread *follower;

    GMutex lock; /* over the rest */
    GCond stopped;
    bool is_stopping;
    unsigned late_files, foreign_processes;
    GError *failure; /* the first */
};

#define LOCK(prober) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(prober)->lock)

typedef enum {
    IS_OWN,
    IS_FOREIGN,
    IS_GONE,
} Ownership;

/* By the rule for a debugger: all its user IDs are the caller's, and it lets itself be dumped, or
 * else its files in /proc are root's. So they are as it ends, without its memory. */
static Ownership ownership(const Prober *prober, int pid)
{
    uid_t caller = prober->caller;
    if (!caller)
        return IS_OWN;
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *ids = g_strdup_printf("\nUid:\t%u\t%u\t%u\t", caller, caller, caller);
    struct stat info;
    g_autofree char *status = file_read(path, MAX_STATUS_BYTES, &info, NULL);
    if (!status || !strstr(status, "\nVmSize:"))
        return IS_GONE;
    return info.st_uid == caller && strstr(status, ids) ? IS_OWN : IS_FOREIGN;
}

static bool is_stopping(Prober *prober)
{
    LOCK(prober);
    return prober->is_stopping;
}

static void free_process(void *data)
{
    g_array_unref(((Process *)data)->files);
    g_free(data);
}

static Process *add_process(Prober *prober, int pid)
{
    Process *process = g_new(Process, 1);
    *process = (Process){.listed.pid = pid, .files = g_array_new(false, false, sizeof(ProbedFile))};
    g_hash_table_insert(prober->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static void note_failure(Prober *prober, GError **error)
{
    LOCK(prober);
    if (!prober->failure)
        prober->failure = g_steal_pointer(error);
}

typedef struct {
    Prober *prober;
    Process *process; /* NULL only to search the files */
    bool is_late;
    bool is_starting; /* the process may not have reached its main function */
} Placing;

static ProbedFile *find_file(Process *process, uint64_t id)
{
    guint i = 0;
    while (i < process->files->len && g_array_index(process->files, ProbedFile, i).id != id)
        i++;
    if (i == process->files->len)
        g_array_append_vals(process->files, &(ProbedFile){id, 0}, 1);
    return &g_array_index(process->files, ProbedFile, i);
}

/* The search may have taken long, so the owner is asked for again. */
static bool link_probes(const Placing *placing, const MappedFile *mapped, const uint64_t *offsets,
                        size_t count, GError **error)
{
    Prober *prober = placing->prober;
    int pid = (int)placing->process->listed.pid;
    g_autofree char *path = text_printable(mapped->file.path);
    if (placing->is_starting && site_finder_moves_code(prober->finder, mapped))
        return fail(error,
                    "%s can move its code to huge pages as it starts, and a probe that is copied "
                    "along would kill it. Start it first, and give -p.",
                    path);
    return ownership(prober, pid) == IS_OWN &&
           links_add(prober->links, pid, &mapped->file, offsets, count, error);
}

static void place_probes(const MappedFile *mapped, void *context)
{
    const Placing *placing = context;
    Prober *prober = placing->prober;
    g_autoptr(GError) error = NULL;
    const GArray *offsets =
        is_stopping(prober) ? NULL : site_finder_offsets(prober->finder, mapped, &error);
    ProbedFile *file = offsets && offsets->len && placing->process
                           ? find_file(placing->process, mapped->file.id)
                           : NULL;
    if (file && file->linked < offsets->len) {
        bool is_placed =
            link_probes(placing, mapped, &g_array_index(offsets, uint64_t, file->linked),
                        offsets->len - file->linked, &error);
        file->linked = is_placed ? offsets->len : G_MAXUINT;
        LOCK(prober);
        prober->late_files += is_placed && placing->is_late;
    }
    note_failure(prober, &error);
}

typedef struct {
    Prober *prober;
    uint64_t address;
    bool has_added;
} Caller;

static void add_caller(const MappedFile *mapped, void *context)
{
    Caller *caller = context;
    g_autoptr(GError) error = NULL;
    if (caller->address >= mapped->start && caller->address < mapped->end)
        caller->has_added |=
            site_finder_add_caller(caller->prober->finder, mapped,
                                   caller->address - mapped->start + mapped->offset, &error);
    note_failure(caller->prober, &error);
}

static void place_more_probes(void *pid, void *process, void *prober)
{
    if (!((Process *)process)->is_foreign)
        mapped_files_of_process(GPOINTER_TO_INT(pid), place_probes,
                                &(Placing){prober, .process = process});
}

/* Further calls from those places will be seen to end. */
static void probe_callers(Prober *prober)
{
    Caller caller = {.prober = prober};
    for (int i = 0; i < VANISHED_CALLS && g_hash_table_size(prober->asked) < MAX_SITES; i++) {
        struct vanished_call call = sampler_take_vanished_call(prober->sampler);
        caller.address = call.return_address;
        if (g_hash_table_contains(prober->processes, GINT_TO_POINTER(call.pid)) &&
            g_hash_table_add(prober->asked, GSIZE_TO_POINTER(call.return_address ^ call.pid << 42)))
            mapped_files_of_process((int)call.pid, add_caller, &caller);
    }
    if (caller.has_added)
        g_hash_table_foreach(prober->processes, place_more_probes, prober);
}

/* A process can become another user's at any time. */
static void look_at(Prober *prober, const struct listed_process *listed, bool is_late)
{
    int pid = (int)listed->pid;
    Process *process = g_hash_table_lookup(prober->processes, GINT_TO_POINTER(pid));
    if (process && process->listed.birth && process->listed.birth != listed->birth) {
        links_remove(prober->links, pid);
        process = NULL;
    }
    process = process ?: add_process(prober, pid);
    bool has_changed = memcmp(&process->listed, listed, sizeof(*listed)) != 0;
    if (process->listed.image && process->listed.image != listed->image)
        prober->has_remains = true;
    process->listed = *listed;
    process->is_listed = true;
    if (!process->is_foreign && ownership(prober, pid) == IS_FOREIGN) {
        process->is_foreign = true;
        links_remove(prober->links, pid);
        LOCK(prober);
        prober->foreign_processes++;
    }
    if (has_changed && !process->is_foreign)
        mapped_files_of_process(pid, place_probes, &(Placing){prober, process, is_late, is_late});
}

static gboolean has_gone(G_GNUC_UNUSED void *pid, void *data, void *context)
{
    Prober *prober = context;
    Process *process = data;
    bool is_gone = process->listed.birth && !process->is_listed;
    process->is_listed = false;
    if (is_gone) {
        links_remove(prober->links, (int)process->listed.pid);
        prober->has_remains = true;
    }
    return is_gone;
}

static void go_round(Prober *prober, bool is_late)
{
    int64_t began_ns = thread_cpu_ns();
    g_autoptr(GArray) all = sampler_list_processes(prober->sampler);
    prober->listing_ns = thread_cpu_ns() - began_ns;
    for (guint i = 0; all && i < all->len; i++)
        if (g_array_index(all, struct listed_process, i).pid != (uint64_t)getpid())
            look_at(prober, &g_array_index(all, struct listed_process, i), is_late);
    if (all)
        g_hash_table_foreach_remove(prober->processes, has_gone, prober);
    probe_callers(prober);
    site_finder_rest(prober->finder);
}

static bool await_next_round(Prober *prober)
{
    LOCK(prober);
    int64_t due_ns = monotonic_ns() + MAX(LOOK_EVERY_NS, LISTING_SHARE * prober->listing_ns);
    while (!prober->is_stopping &&
           g_cond_wait_until(&prober->stopped, &prober->lock, due_ns / NS_PER_US))
        continue;
    return !prober->is_stopping;
}

static void *follow(void *prober)
{
    while (await_next_round(prober))
        go_round(prober, true);
    return NULL;
}

static void visit_first_files(void *subject, FileVisitor visit, void *context)
{
    const Prober *prober = subject;
    if (prober->program)
        mapped_files_of_program(prober->program, visit, context);
    g_autoptr(GArray) all = sampler_list_processes(prober->sampler);
    for (guint i = 0; all && i < all->len; i++) {
        int pid = (int)g_array_index(all, struct listed_process, i).pid;
        if (pid != getpid() && ownership(prober, pid) == IS_OWN)
            mapped_files_of_process(pid, visit, context);
    }
}

static bool check_failure(Prober *prober, GError **error)
{
    if (!prober->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&prober->failure));
    return false;
}

static bool search(Prober *prober, const BurstOptions *options, GError **error)
{
    for (size_t i = 0; i < options->pid_count; i++)
        if (ownership(prober, options->pids[i]) == IS_FOREIGN)
            return fail_as(error, ERROR_FORBIDDEN,
                           "process %d is another user's, or does not let itself be debugged. "
                           "Probes in it need root.",
                           options->pids[i]);
    visit_first_files(prober, place_probes, &(Placing){.prober = prober});
    return check_failure(prober, error) &&
           site_finder_check(prober->finder, visit_first_files, prober, error) &&
           (prober->toll = toll_new(prober->sampler, prober->links, error));
}

bool prober_start(Prober *prober, GError **error)
{
    /* Probes belong to the process, and wait there for the file to be mapped. */
    if (prober->program && prober->command_pid)
        mapped_files_of_program(
            prober->program, place_probes,
            &(Placing){prober, add_process(prober, prober->command_pid), .is_starting = true});
    go_round(prober, false);
    if (!check_failure(prober, error))
        return false;
    prober->follower = g_thread_new("prober", follow, prober);
    return true;
}

Prober *prober_new(Sampler *sampler, PerfEvents *events, const SymbolizerOptions *symbolizer,
                   const BurstOptions *options, GError **error)
{
    Prober *prober = g_new(Prober, 1);
    *prober = (Prober){
        sampler,
        options->caller,
        options->command_pid,
        g_strdup(options->program),
        g_strdupv(options->functions),
        /* Whoever runs a command for its allocations wants them all, and nobody waits for it. */
        .may_be_hot = !options->functions && options->command_pid && !options->pid_count,
        .links = links_new(sampler, events),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
        .asked = g_hash_table_new(NULL, NULL),
    };
    prober->finder = site_finder_new(sampler, symbolizer, prober->functions);
    if (!search(prober, options, error))
        g_clear_pointer(&prober, prober_free);
    else
        site_finder_rest(prober->finder);
    return prober;
}

static void stop(Prober *prober)
{
    LOCK(prober);
    prober->is_stopping = true;
    g_cond_signal(&prober->stopped);
}

void prober_withdraw(Prober *prober, GString *remarks)
{
    stop(prober);
    links_close(prober->links);
    toll_describe(prober->toll, remarks);
    LOCK(prober);
    if (prober->late_files)
        g_string_append_printf(remarks,
                               "New processes and libraries got their probes a moment late (%u in "
                               "all), so their first calls are missing.\n",
                               prober->late_files);
    if (prober->foreign_processes)
        g_string_append_printf(remarks,
                               "Descendants that are another user's got no probes (%u in all): "
                               "those need root.\n",
                               prober->foreign_processes);
    if (site_finder_unread(prober->finder))
        g_string_append_printf(remarks, "Some code got no probes:%s\n",
                               site_finder_unread(prober->finder));
    if (prober->failure)
        g_string_append_printf(remarks, "Some new processes or libraries got no probes: %s\n",
                               prober->failure->message);
}

void prober_free(Prober *prober)
{
    if (!prober)
        return;
    stop(prober);
    links_close(prober->links);
    if (prober->follower)
        g_thread_join(prober->follower);
    links_free(prober->links);
    site_finder_free(prober->finder);
    toll_free(prober->toll);
    g_hash_table_unref(prober->processes);
    g_hash_table_unref(prober->asked);
    g_clear_error(&prober->failure);
    g_strfreev(prober->functions);
    g_free(prober->program);
    g_free(prober);
}

/* The follower may be waiting for a file while a process becomes another user's. */
bool prober_watch(Prober *prober)
{
    g_autoptr(GArray) pids = prober->caller ? links_processes(prober->links) : NULL;
    for (guint i = 0; pids && i < pids->len; i++)
        if (ownership(prober, g_array_index(pids, int, i)) == IS_FOREIGN)
            links_remove(prober->links, g_array_index(pids, int, i));
    return prober->may_be_hot || !toll_is_too_high(prober->toll);
}

bool prober_has_remains(Prober *prober)
{
    if (monotonic_ns() < prober->remains_at_ns || !atomic_exchange(&prober->has_remains, false))
        return false;
    prober->remains_at_ns = monotonic_ns() + NS_PER_S;
    return true;
}
