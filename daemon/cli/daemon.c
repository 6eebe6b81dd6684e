/* `smolder daemon`: owns the stages, and moves each window from the capture to the history. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>

#include "base/pages.h"
#include "base/service_manager.h"
#include "capture/sampler/host.h"
#include "cli/command.h"
#include "config/config.h"
#include "history/window_file.h"
#include "push/settings.h"

#define FLUSH_TIMEOUT_NS (5 * NS_PER_S)

typedef struct {
    const ConfigSource *source;
    Config *config; /* as loaded at start */
    PodWatch *pods; /* or NULL */
    Containers *containers;
    Capture *capture;
    History *history;
    Pusher *pusher;
    Control *control;
    GMutex window_lock;

    int64_t interval_ns;
    int64_t window_start_ns; /* monotonic */
    int64_t watchdog_ns;     /* how often systemd wants to hear of progress, or 0 */
} Daemon;

/* While the main thread waits its turn to end an epoch, others' epochs count as its progress. */
static _Atomic bool awaits_capture;

static void note_progress(void)
{
    if (awaits_capture)
        service_notify("WATCHDOG=1");
}

static void daemon_clear(Daemon *daemon)
{
    g_clear_pointer(&daemon->control, control_free);
    g_clear_pointer(&daemon->pusher, pusher_free);
    g_clear_pointer(&daemon->capture, capture_free);
    g_clear_pointer(&daemon->history, history_free);
    containers_unref(daemon->containers);
    pod_watch_free(daemon->pods);
    config_free(daemon->config);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Daemon, daemon_clear)

static Targets *make_targets(const Daemon *daemon, const Config *config)
{
    TargetsOptions options = config->targets;
    options.containers = daemon->containers;
    return targets_new(&options);
}

static void follow_pods(const Daemon *daemon, const Config *config)
{
    g_auto(GStrv) keys = targets_options_keys(&config->targets);
    if (daemon->pods)
        pod_watch_follow(daemon->pods, keys);
}

static void announce(Daemon *daemon, const char *event, const Config *config)
{
    PushStats push = pusher_stats(daemon->pusher);
    g_autofree char *status =
        g_strdup_printf("sampling at %u Hz, %s %s", config->capture.frequency,
                        *push.url ? "pushing to" : "keeping the history in",
                        *push.url ? push.url : daemon->config->history.state_dir);
    g_message("%s: %s", event, status);
    service_notify("STATUS=%s", status);
}

/* The capture starts before any thread does, because it gives up capabilities, which each thread
 * holds for itself. */
static bool start(Daemon *daemon, GError **error)
{
    Config *config = daemon->config = config_load(daemon->source, error);
    if (!config || !push_options_check(&config->push, error) || !host_require(error) ||
        !(daemon->history = history_open(&config->history, error)))
        return false;

    daemon->pods = config->kubernetes.node
                       ? pod_watch_new(&config->kubernetes, config->history.state_dir)
                       : NULL;
    daemon->containers = containers_new(config->host_root, daemon->pods);
    g_autoptr(Targets) targets = make_targets(daemon, config);
    CaptureOptions capture = config->capture;
    capture.targets = targets;
    capture.max_window_bytes = window_max_read_bytes;
    capture.on_progress = note_progress;
    if (!(daemon->capture = capture_new(&capture, error)) ||
        !(daemon->pusher = pusher_new(&config->push, daemon->history, error)))
        return false;
    follow_pods(daemon, config);
    daemon->interval_ns = capture.interval_ns;
    daemon->window_start_ns = monotonic_ns();

    config->control.cgroup = capture.cgroup;
    config->control.host_root = config->host_root;
    ControlSources sources = {daemon->capture, daemon->history, daemon->pusher,
                              &daemon->window_lock, daemon->pods};
    if (!(daemon->control = control_new(&config->control, &sources, error)))
        return false;

    daemon->watchdog_ns = service_watchdog_us() * NS_PER_US / 4;
    announce(daemon, "started", config);
    service_notify("READY=1");
    return true;
}

/* Of the steps that change a result, only the first can fail, and then it has changed nothing. */
static bool apply_new_config(Daemon *daemon, GError **error)
{
    g_autoptr(Config) config = config_load(daemon->source, error);
    g_autoptr(Settings) push = config ? settings_new(&config->push, error) : NULL;
    if (!push)
        return false;

    g_autoptr(Targets) targets = make_targets(daemon, config);
    config->capture.targets = targets;
    follow_pods(daemon, config);
    awaits_capture = true;
    bool is_applied = capture_reconfigure(daemon->capture, &config->capture, error);
    awaits_capture = false;
    if (!is_applied)
        return false;
    daemon->interval_ns = config->capture.interval_ns;
    pusher_reconfigure(daemon->pusher, g_steal_pointer(&push));

    g_autofree char *waiting = config_changes_needing_restart(daemon->config, config);
    if (waiting)
        g_warning("restart the daemon to apply: %s", waiting);
    announce(daemon, "reloaded", config);
    return true;
}

static void reload(Daemon *daemon)
{
    service_notify("RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time());
    g_autoptr(GError) error = NULL;
    if (!apply_new_config(daemon, &error))
        g_warning("not reloaded, the old settings stay in force: %s", error->message);
    service_notify("READY=1");
}

static void close_window(Daemon *daemon)
{
    awaits_capture = true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&daemon->window_lock);
    g_autoptr(Profile) window = capture_take_window(daemon->capture);
    awaits_capture = false;
    history_append(daemon->history, window);
    /* The pusher may keep it, but leases its own work. */
    lease_resize(profile_lease(window), profile_bytes(window));
}

/* Windows keep to their grid. After a stall, the next starts now, so that none is empty. */
static void turn_window(Daemon *daemon, int64_t now_ns)
{
    daemon->window_start_ns += daemon->interval_ns;
    if (now_ns - daemon->window_start_ns > daemon->interval_ns / 2)
        daemon->window_start_ns = now_ns;
    close_window(daemon);
    /* In this order, because a push can hold the memory that a merge needs until the next window.
     */
    history_maintain(daemon->history);
    pusher_wake(daemon->pusher);
    malloc_trim(0);
}

/* The next signal, or 0 once `timeout_ns` has passed. */
static int wait_for_signal(const sigset_t *signals, int64_t timeout_ns)
{
    timeout_ns = MAX(timeout_ns, 0);
    struct timespec timeout = {timeout_ns / NS_PER_S, timeout_ns % NS_PER_S};
    int number = sigtimedwait(signals, NULL, &timeout);
    return MAX(number, 0);
}

/* The thread that feeds the watchdog is the one that drains, names and writes each window, so a
 * hang in any of those steps silences it. */
static void run(Daemon *daemon, const sigset_t *signals)
{
    for (;;) {
        int64_t left_ns = daemon->window_start_ns + daemon->interval_ns - monotonic_ns();
        int signal = wait_for_signal(signals, MIN(left_ns, daemon->watchdog_ns ?: left_ns));
        if (signal == SIGHUP)
            reload(daemon);
        else if (signal)
            return;

        int64_t now_ns = monotonic_ns();
        if (now_ns >= daemon->window_start_ns + daemon->interval_ns)
            turn_window(daemon, now_ns);
        if (daemon->watchdog_ns)
            service_notify("WATCHDOG=1");
    }
}

static void stop(Daemon *daemon)
{
    service_notify("STOPPING=1");
    g_clear_pointer(&daemon->control, control_free);
    close_window(daemon);
    pusher_flush(daemon->pusher, FLUSH_TIMEOUT_NS);
}

/* Before any thread starts, so that all inherit the mask and the loop alone takes the signals. */
static sigset_t block_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* A closed connection and a file size limit are errors of one call. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signals;
}

int command_daemon(int argc, char **argv)
{
    g_auto(ConfigSource) source = {0};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context,
                                 "Profile the host, keep a history and push it to Pyroscope.");
    config_add_flags(context, &source);
    g_autoptr(GError) error = NULL;
    if (!command_parse(context, &argc, &argv, false, &error))
        return command_fail(error);

    pages_back_large_blocks();
    sigset_t signals = block_signals();
    g_auto(Daemon) daemon = {.source = &source};
    if (!start(&daemon, &error))
        return command_fail(error);
    run(&daemon, &signals);
    stop(&daemon);
    return EXIT_SUCCESS;
}
