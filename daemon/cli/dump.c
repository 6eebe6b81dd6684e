/* smolder dump: a span of the history, a capture now, or the daemon's own memory. The daemon sends
 * windows one at a time and they are merged here, so a long span costs it no memory. */
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/when.h"
#include "cli/capture_options.h"
#include "cli/capture_output.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/query.h"
#include "cli/view_options.h"
#include "control/client.h"

#define DESCRIPTION                                                                                \
    "TIME is 2h (ago), 02:55 (its latest past occurrence), \"yesterday 21:30\",\n"                 \
    "\"2026-03-01 02:55\", RFC 3339 or a Unix time.\n\n"                                           \
    "Examples:\n"                                                                                  \
    "  smolder dump                                   the last minute's busiest functions\n"       \
    "  smolder dump --since 2h --until 90m -o f.html  a flame graph of a past spike\n"             \
    "  smolder dump --since 1d --format timeline      when each service was busy\n"                \
    "  smolder dump -d 10s -p 4711 --off-cpu          where one process waits, now\n"              \
    "  smolder dump -d 1m -p 4711 --memory            whose memory grows in it\n"                  \
    "  smolder dump -p 4711 --time 'parse_*'          how long those calls take\n"                 \
    "  smolder dump --type self-memory --format tree  the daemon's own memory\n"

typedef struct {
    char *socket_path, *state_dir, *since, *until;
    gboolean full;
    BurstRequest capture;
    ViewFlags view;
} Dump;

static void dump_clear(Dump *dump)
{
    g_free(dump->socket_path);
    g_free(dump->state_dir);
    g_free(dump->since);
    g_free(dump->until);
    burst_request_clear(&dump->capture);
    view_flags_clear(&dump->view);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dump, dump_clear)

static bool wants_self_memory(const Dump *dump)
{
    return g_strcmp0(dump->view.options.type, "self-memory") == 0;
}

static bool check_combination(const Dump *dump, GError **error)
{
    bool of_the_past = dump->since || dump->until || dump->state_dir;
    if (dump->socket_path && dump->state_dir)
        return fail_as(error, ERROR_USAGE, "give --socket or --state-dir, not both.");
    if (dump->capture.given && of_the_past)
        return fail_as(
            error, ERROR_USAGE,
            "-d, -F, -p, --off-cpu, --memory, --alloc and --time take a capture now, so "
            "they do not go with --since, --until or --state-dir. %s",
            dump->capture.burst.kinds[KIND_OFF_CPU]   ? "For past waits, use --type offcpu."
            : dump->capture.burst.kinds[KIND_FAULTED] ? "For past growth, use --type faulted."
                                                      : "A past span ends at --until.");
    if (wants_self_memory(dump) && (of_the_past || dump->capture.given))
        return fail_as(error, ERROR_USAGE,
                       "--type self-memory shows the running daemon as it is now, so it goes with "
                       "neither a span, --state-dir nor a capture.");
    return true;
}

static bool parse_flags(Dump *dump, int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &dump->socket_path, SOCKET_FLAG_HELP, "PATH"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &dump->state_dir,
         "Read the history's files, with no daemon", "DIR"},
        {"since", 0, 0, G_OPTION_ARG_STRING, &dump->since,
         "The start of the span (default: a minute before its end)", "TIME"},
        {"until", 0, 0, G_OPTION_ARG_STRING, &dump->until, "The end of the span (default: now)",
         "TIME"},
        {"full", 0, 0, G_OPTION_ARG_NONE, &dump->full, FULL_FLAG_HELP, NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Ask the daemon or its history for a profile.");
    g_option_context_set_description(context, DESCRIPTION);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_group(context, capture_option_group(&dump->capture));
    g_option_context_add_group(context, view_flags_group(&dump->view));
    return command_parse(context, &argc, &argv, false, error) && check_combination(dump, error) &&
           (!dump->capture.given ||
            capture_options_finish(&dump->capture, false, &dump->view.options.type, error));
}

typedef struct {
    View *view;
    Progress progress;
} Reading;

static bool add_window(Profile *window, size_t index, size_t count, void *context)
{
    Reading *reading = context;
    view_add(reading->view, window);
    progress_update(&reading->progress, index + 1, count);
    return true;
}

static bool add_span(const Dump *dump, View *view, GError **error)
{
    int64_t since_ns, until_ns;
    if (!parse_span(dump->since, dump->until, realtime_ns(), &since_ns, &until_ns, error))
        return false;

    SpanSource source = {dump->socket_path, dump->state_dir, dump->full};
    Reading reading = {view, progress_start("Reading windows")};
    bool read = client_visit_span(&source, since_ns, until_ns, add_window, &reading, error);
    progress_end(&reading.progress);
    return read;
}

static bool add_self_memory(const Dump *dump, View *view, GError **error)
{
    g_autoptr(Profile) profile =
        client_get_profile(dump->socket_path, "/v1/self-memory?format=raw", error);
    if (profile)
        view_add(view, profile);
    return profile != NULL;
}

static bool write_capture(const Dump *dump, View *view, GError **error)
{
    int64_t duration_ns = dump->capture.duration_ns ?: DEFAULT_BURST_NS;
    if (isatty(STDERR_FILENO))
        g_message("capturing for %g s...", (double)duration_ns / NS_PER_S);
    g_autoptr(Profile) capture =
        client_capture(dump->socket_path, &dump->capture.burst, duration_ns, error);
    return capture && capture_output_write(&dump->view, view, capture, error);
}

static bool write_dump(const Dump *dump, View *view, GError **error)
{
    if (dump->capture.given)
        return write_capture(dump, view, error);
    bool added =
        wants_self_memory(dump) ? add_self_memory(dump, view, error) : add_span(dump, view, error);
    return added && view_flags_write(&dump->view, view, error);
}

int command_dump(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(Dump) dump = {0};
    if (!parse_flags(&dump, argc, argv, &error))
        return command_fail(error);

    g_autoptr(View) view = view_flags_open(&dump.view, &error);
    if (!view || !write_dump(&dump, view, &error))
        return command_fail(error);
    return EXIT_SUCCESS;
}
