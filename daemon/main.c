#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "cli/command.h"
#include "symbolizer/symbolizer.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} COMMANDS[] = {
    {"daemon", command_daemon, "Profile the host, keep a history and push it to Pyroscope"},
    {"record", command_record, "Profile a command, a process or the host, without a daemon"},
    {"dump", command_dump, "Ask the daemon or its history for a profile"},
    {"view", command_view, "Show, merge or convert profile files"},
    {"diff", command_diff, "Show what grew and shrank between two profiles"},
    {"top", command_top, "Watch services and their hottest functions"},
    {"targets", command_targets, "List each cgroup's service name, labels and rule"},
    {"status", command_status, "Show the daemon's samples, pushes and troubles"},
    {"check", command_check, "Check the host, the configuration and the server"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: smolder COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        fprintf(out, "  %-9s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fputs("\n\"smolder COMMAND --help\" lists a command's options.\n", out);
}

int main(int argc, char **argv)
{
    symbolizer_enter_if_child(argc, argv);
    setlocale(LC_CTYPE, "C.UTF-8");
    log_init();

    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("smolder " SMOLDER_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (g_str_equal(argv[1], COMMANDS[i].name))
            return COMMANDS[i].run(argc - 1, argv + 1);

    g_autoptr(GError) error = NULL;
    fail_as(&error, ERROR_USAGE, "\"%s\" is not a command. See \"smolder --help\".", argv[1]);
    return command_fail(error);
}
