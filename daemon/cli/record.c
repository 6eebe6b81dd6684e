#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "cli/capture_options.h"
#include "cli/capture_output.h"
#include "cli/child.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/view_options.h"

/* A recording is short and fast, and should keep its detail. */
#define MEMORY_FACTOR 4
#define TROUBLES_SHOWN 3
#define TROUBLE_SHOWN_FROM_PERCENT 5

typedef struct {
    BurstRequest request;
    ViewFlags view_flags;
    char *cgroup;
    gboolean allow_unsafe_kernel, isolated_cpus;
    char **command; /* or NULL */

    View *view;
    Child child;
    Capture *capture;
    sigset_t stop_signals;
    Progress progress;
} Recording;

static void recording_clear(Recording *recording)
{
    capture_free(recording->capture);
    child_clear(&recording->child);
    view_free(recording->view);
    g_free(recording->cgroup);
    view_flags_clear(&recording->view_flags);
    burst_request_clear(&recording->request);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_clear)

static bool parse_flags(Recording *recording, int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &recording->cgroup,
         "Only this cgroup and those below it; a COMMAND then only sets the length", "DIR"},
        {"isolated-cpus", 0, 0, G_OPTION_ARG_NONE, &recording->isolated_cpus,
         "Also sample isolated and nohz_full CPUs, which interrupts them", NULL},
        {"allow-unsafe-kernel", 0, 0, G_OPTION_ARG_NONE, &recording->allow_unsafe_kernel,
         "Run on a kernel that BPF can deadlock", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[-- COMMAND...]");
    g_option_context_set_summary(context,
                                 "Profile a command, some processes, a cgroup or the whole "
                                 "host, until it ends or Ctrl-C.");
    g_option_context_set_strict_posix(context, true);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_group(context, capture_option_group(&recording->request));
    g_option_context_add_group(context, view_flags_group(&recording->view_flags));
    if (!command_parse(context, &argc, &argv, true, error))
        return false;

    recording->view_flags.options.may_be_empty = true;
    argv[argc] = NULL;
    char **command = argv + 1 + (argc > 1 && g_str_equal(argv[1], "--"));
    recording->command = *command ? command : NULL;
    return capture_options_finish(&recording->request, recording->command || recording->cgroup,
                                  &recording->view_flags.options.type, error);
}

static bool start(Recording *recording, GError **error)
{
    if (recording->command && !child_prepare(&recording->child, recording->command, error))
        return false;
    sigemptyset(&recording->stop_signals);
    sigaddset(&recording->stop_signals, SIGINT);
    sigaddset(&recording->stop_signals, SIGTERM);
    sigaddset(&recording->stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &recording->stop_signals, NULL);

    CaptureOptions options = {.cgroup = recording->cgroup,
                              .isolated_cpus = recording->isolated_cpus,
                              .allow_unsafe_kernel = recording->allow_unsafe_kernel,
                              .limits.memory_bytes = MEMORY_FACTOR * budget_host_memory()};
    if (!(recording->capture = capture_new(&options, error)))
        return false;
    g_autofree char *program =
        recording->command ? g_find_program_in_path(*recording->command) : NULL;
    if (program)
        capture_prepare_for(recording->capture, program);

    BurstOptions burst = recording->request.burst;
    burst.command_pid = recording->cgroup ? 0 : recording->child.pid;
    burst.program = burst.command_pid ? program : NULL;
    if (recording->command && !program && burst_has_probes(&burst))
        return fail(error, "cannot run %s: there is no such program.", *recording->command);
    return capture_start_burst(recording->capture, &burst, error) &&
           (!recording->command || child_start(&recording->child, error));
}

/* The terminal sends its signals to the command too. Those sent to us alone are passed on. */
static bool take_stop_signal(Recording *recording, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return false;
    if (recording->child.pid && info.ssi_code != SI_KERNEL)
        kill(recording->child.pid, info.ssi_signo);
    return true;
}

static void show_progress(Recording *recording, int64_t elapsed_ns)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64 " s", elapsed_ns / NS_PER_S);
    if (recording->request.burst.frequency)
        g_string_append_printf(text, ", %" PRIu64 " samples",
                               capture_burst_progress(recording->capture));
    progress_tell(&recording->progress, g_string_append(text, ". Ctrl-C ends it. ")->str);
}

/* Returns false if the time is up, a signal came or the probes must go, before the process ended.
 */
static bool wait_for_process(Recording *recording, int pid, int64_t began_ns)
{
    g_auto(Fd) signals = signalfd(-1, &recording->stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    g_auto(Fd) process = pid ? pidfd_open(pid, 0) : -1;
    struct pollfd events[] = {{process, POLLIN, 0}, {signals, POLLIN, 0}};
    int64_t duration_ns = recording->request.duration_ns ?: INT64_MAX;
    for (int64_t elapsed_ns; (!pid || process >= 0) && !events[0].revents;) {
        elapsed_ns = monotonic_ns() - began_ns;
        if (elapsed_ns >= duration_ns || take_stop_signal(recording, signals) ||
            !capture_tend_burst(recording->capture))
            return false;
        show_progress(recording, elapsed_ns);
        poll(events, G_N_ELEMENTS(events),
             MIN(BURST_TENDING_NS, duration_ns - elapsed_ns) / NS_PER_MS + 1);
    }
    /* Ctrl-C may be what ended it. Left pending, the signal would end us too. */
    return !take_stop_signal(recording, signals);
}

static void wait_for_end(Recording *recording)
{
    const BurstOptions *burst = &recording->request.burst;
    int64_t began_ns = monotonic_ns();
    recording->progress = progress_start("Recording:");
    if (recording->command || !burst->pid_count)
        wait_for_process(recording, recording->child.pid, began_ns);
    else
        for (size_t i = 0;
             i < burst->pid_count && wait_for_process(recording, burst->pids[i], began_ns);)
            i++;
    progress_end(&recording->progress);
}

static void tell_outcome(const CaptureStats *stats, Ledger ledger)
{
    g_message("%" PRIu64 " samples: %" PRIu64 " complete, %" PRIu64 " truncated, %" PRIu64
              " incomplete, %" PRIu64 " overflow",
              ledger.taken, ledger.complete, ledger.truncated, ledger.incomplete, ledger.overflow);
    /* The view tells why stacks are incomplete. */
    for (guint i = 0, shown = 0; i < stats->troubles->len && shown < TROUBLES_SHOWN; i++) {
        const Trouble *trouble = &g_array_index(stats->troubles, Trouble, i);
        if (trouble->unnamed * 100 < ledger.taken * TROUBLE_SHOWN_FROM_PERCENT)
            continue;
        g_message("%" PRIu64 " with unnamed frames in %s: %s", trouble->unnamed, trouble->path,
                  trouble->reason);
        shown++;
    }
}

static bool finish(Recording *recording, GError **error)
{
    Ledger ledger;
    g_autoptr(Profile) profile = capture_finish_burst(recording->capture, &ledger);
    g_autoptr(CaptureStats) stats = capture_stats(recording->capture);
    g_clear_pointer(&recording->capture, capture_free);
    if (!capture_output_write(&recording->view_flags, recording->view, profile, error))
        return false;
    if (recording->request.burst.frequency)
        tell_outcome(stats, ledger);
    return true;
}

int command_record(int argc, char **argv)
{
    g_auto(Recording) recording = {0};
    g_autoptr(GError) error = NULL;
    if (!parse_flags(&recording, argc, argv, &error) ||
        !(recording.view = view_flags_open(&recording.view_flags, &error)) ||
        !start(&recording, &error))
        return command_fail(error);

    wait_for_end(&recording);
    if (!finish(&recording, &error))
        return command_fail(error);
    sigprocmask(SIG_UNBLOCK, &recording.stop_signals, NULL);
    return recording.command ? child_wait(&recording.child) : EXIT_SUCCESS;
}
