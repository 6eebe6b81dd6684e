#include "cli/command.h"

#include <stdlib.h>

#include "base/error.h"

int command_fail(const GError *error)
{
    g_log(NULL, G_LOG_LEVEL_CRITICAL, "%s", error->message);
    return g_error_matches(error, SMOLDER_ERROR, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
}

bool command_parse(GOptionContext *context, int *argc, char ***argv, bool takes_operands,
                   GError **error)
{
    const char *name = (*argv)[0];
    g_autofree char *title = g_strconcat("smolder ", name, NULL);
    g_set_prgname(title);

    /* GLib's --help leaves out the flags that commands share. */
    if (*argc > 1 && g_strv_contains((const char *[]){"--help", "-h", NULL}, (*argv)[1]))
        (*argv)[1] = "--help-all";

    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, argc, argv, &cause))
        return fail_as(error, ERROR_USAGE, "%s%s See \"%s --help\".", cause->message,
                       g_str_has_suffix(cause->message, ".") ? "" : ".", title);
    if (*argc > 1 && !takes_operands)
        return fail_as(error, ERROR_USAGE, "unexpected argument \"%s\". See \"%s --help\".",
                       (*argv)[1], title);
    return true;
}
