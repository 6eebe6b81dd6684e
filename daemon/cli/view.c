#include <stdlib.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/view_options.h"

static const char DESCRIPTION[] =
    "A FILE is pprof from any tool, folded text or Pyroscope's tree bytes, gzipped or not.\n"
    "\"-\" is standard input.\n\n"
    "  smolder view cpu.pb.gz\n"
    "  smolder view host-*.pb.gz --by hostname -o all.html\n"
    "  smolder view heap.pb.gz --type inuse_space --format tree\n";

static bool run(int argc, char **argv, GError **error)
{
    g_auto(ViewFlags) flags = {0};
    g_autofree char *symbols_path = NULL;
    const GOptionEntry entries[] = {
        {"symbols", 0, 0, G_OPTION_ARG_FILENAME, &symbols_path,
         "Name stripped frames from the files under this folder, by build ID", "DIR"},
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
    return inputs_add(view, argv + 1, argc - 1, symbols, error) &&
           view_flags_write(&flags, view, error);
}

int command_view(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    return run(argc, argv, &error) ? EXIT_SUCCESS : command_fail(error);
}
