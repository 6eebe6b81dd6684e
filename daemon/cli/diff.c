#include "report/diff.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/units.h"
#include "base/when.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/progress.h"
#include "cli/query.h"
#include "cli/view_options.h"
#include "control/client.h"

#define DEFAULT_SIDE "10m"

static const char DESCRIPTION[] =
    "  smolder diff old.pb.gz new.pb.gz\n"
    "  smolder diff --around 14:30 -d 20m --service api -o deploy.html\n";

typedef struct {
    char *around, *duration, *socket_path, *state_dir;
    gboolean full;
    InputOptions inputs;
    ViewFlags flags;
    View *before, *after;
} Comparison;

static void comparison_clear(Comparison *comparison)
{
    g_free(comparison->around);
    g_free(comparison->duration);
    g_free(comparison->socket_path);
    g_free(comparison->state_dir);
    view_flags_clear(&comparison->flags);
    view_free(comparison->before);
    view_free(comparison->after);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

static bool check_operands(const Comparison *comparison, int argc, char **argv, GError **error)
{
    if (argc != (comparison->around ? 1 : 3))
        return fail_as(error, ERROR_USAGE, "give two files, BEFORE and AFTER, or --around TIME.");
    if (comparison->socket_path && comparison->state_dir)
        return fail_as(error, ERROR_USAGE, "give --socket or --state-dir, not both.");
    if (comparison->around)
        return true;
    if (comparison->duration || comparison->socket_path || comparison->state_dir)
        return fail_as(error, ERROR_USAGE, "-d, --socket and --state-dir go with --around.");
    if (g_str_equal(argv[1], "-") && g_str_equal(argv[2], "-"))
        return fail_as(error, ERROR_USAGE, "only one side can be standard input.");
    return true;
}

static bool parse_flags(Comparison *comparison, int *argc, char ***argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"around", 0, 0, G_OPTION_ARG_STRING, &comparison->around,
         "Compare the history before and after this moment", "TIME"},
        {"duration", 'd', 0, G_OPTION_ARG_STRING, &comparison->duration,
         "How much of it on each side (default " DEFAULT_SIDE ")", "DUR"},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &comparison->socket_path, SOCKET_FLAG_HELP, "PATH"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &comparison->state_dir,
         "Read the history's files, with no daemon", "DIR"},
        {"full", 0, 0, G_OPTION_ARG_NONE, &comparison->full, FULL_FLAG_HELP, NULL},
        inputs_values_flag(&comparison->inputs),
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[BEFORE AFTER]");
    g_option_context_set_summary(context, "Show what grew and shrank between two profiles.");
    g_option_context_set_description(context, DESCRIPTION);
    g_option_context_set_main_group(context, view_flags_group(&comparison->flags));
    g_option_context_add_main_entries(context, entries, NULL);
    if (!command_parse(context, argc, argv, true, error))
        return false;
    inputs_drop_separator(argc, *argv);
    return check_operands(comparison, *argc, *argv, error);
}

typedef struct {
    Comparison *comparison;
    int64_t moment_ns;
    size_t before_count, after_count;
    Progress progress;
} Sorting;

/* The window that holds the moment has some of both sides, so it goes to neither. */
static bool sort_window(Profile *window, size_t index, size_t count, void *context)
{
    Sorting *sorting = context;
    const ProfileInfo *info = profile_info(window);
    /* Times are typed to the second. */
    int64_t slack_ns = MIN(NS_PER_S, info->duration_ns / 10);
    if (info->start_ns + info->duration_ns <= sorting->moment_ns + slack_ns) {
        view_add(sorting->comparison->before, window);
        sorting->before_count++;
    } else if (info->start_ns >= sorting->moment_ns - slack_ns) {
        view_add(sorting->comparison->after, window);
        sorting->after_count++;
    }
    progress_update(&sorting->progress, index + 1, count);
    return true;
}

static bool add_history(Comparison *comparison, GError **error)
{
    Sorting sorting = {.comparison = comparison};
    const char *side = comparison->duration ? comparison->duration : DEFAULT_SIDE;
    int64_t side_ns;
    if (!parse_moment(comparison->around, realtime_ns(), &sorting.moment_ns, error) ||
        !parse_duration(side, &side_ns, error))
        return false;
    if (side_ns == 0)
        return fail_as(error, ERROR_USAGE, "-d must be more than 0.");

    SpanSource source = {comparison->socket_path, comparison->state_dir, comparison->full};
    sorting.progress = progress_start("Reading windows");
    bool read =
        client_visit_span(&source, MAX(0, sorting.moment_ns - side_ns),
                          value_sum(sorting.moment_ns, side_ns), sort_window, &sorting, error);
    progress_end(&sorting.progress);
    if (!read || (sorting.before_count && sorting.after_count))
        return read;
    g_autofree char *moment = format_moment(sorting.moment_ns);
    return fail_as(error, ERROR_NOT_FOUND,
                   "no whole window lies in the %s %s %s. \"smolder dump --since 1d --format "
                   "timeline\" shows what there is.",
                   side, sorting.before_count ? "after" : "before", moment);
}

static bool run(int argc, char **argv, GError **error)
{
    g_auto(Comparison) comparison = {.flags.options.for_diff = true};
    if (!parse_flags(&comparison, &argc, &argv, error) ||
        !(comparison.before = view_flags_open(&comparison.flags, error)) ||
        !diff_check_format(comparison.flags.options.format, error) ||
        !(comparison.after = view_new(&comparison.flags.options, error)))
        return false;

    bool read =
        comparison.around
            ? add_history(&comparison, error)
            : inputs_add(comparison.before, &argv[1], 1, &comparison.inputs, NULL, error) &&
                  inputs_add(comparison.after, &argv[2], 1, &comparison.inputs, NULL, error);
    return read &&
           view_flags_write_diff(&comparison.flags, comparison.before, comparison.after, error);
}

int command_diff(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    return run(argc, argv, &error) ? EXIT_SUCCESS : command_fail(error);
}
