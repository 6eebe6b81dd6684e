#include <stdlib.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/view_options.h"
#include "report/diff.h"

static const char DESCRIPTION[] =
    "A FILE is pprof from any tool, folded text, the text of \"perf script\" or Pyroscope's\n"
    "tree bytes, gzipped or not. \"-\" is standard input.\n\n"
    "  smolder view cpu.pb.gz\n"
    "  smolder view host-*.pb.gz --by hostname -o all.html\n"
    "  smolder view heap.pb.gz --type inuse_space --format tree\n"
    "  perf script | smolder view - --by thread\n";

static bool write_difference(ViewFlags *flags, const InputDifference *difference, GError **error)
{
    flags->options.for_diff = true;
    g_autoptr(View) before = NULL;
    g_autoptr(View) after = NULL;
    if (!diff_check_format(flags->options.format, error) ||
        !(before = view_new(&flags->options, error)) || !(after = view_new(&flags->options, error)))
        return false;
    view_add(before, difference->before);
    view_add(after, difference->after);
    return view_flags_write_diff(flags, before, after, error);
}

static bool run(int argc, char **argv, GError **error)
{
    g_auto(ViewFlags) flags = {0};
    g_autofree char *symbols_path = NULL;
    InputOptions options = {0};
    const GOptionEntry entries[] = {
        {"symbols", 0, 0, G_OPTION_ARG_FILENAME, &symbols_path,
         "Name stripped frames from the files under this folder, by build ID", "DIR"},
        inputs_values_flag(&options),
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new("FILE...");
    g_option_context_set_summary(context, "Show, merge or convert profile files.");
    g_option_context_set_description(context, DESCRIPTION);
    g_option_context_set_main_group(context, view_flags_group(&flags));
    g_option_context_add_main_entries(context, entries, NULL);
    if (!command_parse(context, &argc, &argv, true, error))
        return false;
    inputs_drop_separator(&argc, argv);
    if (argc < 2)
        return fail_as(error, ERROR_USAGE, "name a file to view, or \"-\" for standard input.");

    g_autoptr(View) view = view_flags_open(&flags, error);
    g_autoptr(SymbolFolder) symbols = NULL;
    if (!view || (symbols_path && !(symbols = symbol_folder_open(symbols_path, error))))
        return false;
    options.symbols = symbols;
    g_auto(InputDifference) difference = {0};
    if (!inputs_add(view, argv + 1, argc - 1, &options, &difference, error))
        return false;
    return difference.before ? write_difference(&flags, &difference, error)
                             : view_flags_write(&flags, view, error);
}

int command_view(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    return run(argc, argv, &error) ? EXIT_SUCCESS : command_fail(error);
}
