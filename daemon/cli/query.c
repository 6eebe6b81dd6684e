#include "cli/query.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "control/client.h"

static bool show_answer(const Query *query, const char *socket_path, bool as_json, GError **error)
{
    json_auto_t *answer = client_get_json(socket_path, query->route, error);
    if (!answer)
        return false;

    if (as_json) {
        /* Escaping all but ASCII keeps a name's control characters from a terminal. */
        json_dumpf(answer, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else {
        query->print(answer);
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, "cannot write to standard output");
}

int query_run(const Query *query, int argc, char **argv)
{
    g_autofree char *socket_path = NULL;
    gboolean as_json = false;
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &socket_path, SOCKET_FLAG_HELP, "PATH"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Write JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, query->summary);
    g_option_context_add_main_entries(context, entries, NULL);

    g_autoptr(GError) error = NULL;
    if (!command_parse(context, &argc, &argv, false, &error) ||
        !show_answer(query, socket_path, as_json, &error))
        return command_fail(error);
    return EXIT_SUCCESS;
}

char *query_text(const json_t *object, const char *key)
{
    return text_printable(json_string_value(json_object_get(object, key)) ?: "");
}
