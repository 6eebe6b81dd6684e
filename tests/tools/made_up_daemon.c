/* The daemon's history and pusher, with its flags and configuration, fed with made-up windows.
 * It answers each line of its input with its counters, as one line of JSON:
 *
 *   window START_NS SERVICES SAMPLES [PREFIX]    closes a window
 *   flush                                        as before exit
 *   probe                                        as `smolder check`
 *   status
 */
#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/command.h"
#include "config/config.h"
#include "tests/unit/made_up_window.h"

static void close_window(const Config *config, History *history, Pusher *pusher, char **words)
{
    g_autoptr(Profile) window = made_up_window((WindowSpec){
        .start_ns = g_ascii_strtoll(words[0], NULL, 10),
        .duration_ns = config->capture.interval_ns,
        .services = g_ascii_strtoull(words[1], NULL, 10),
        .samples = g_ascii_strtoull(words[2], NULL, 10),
        .prefix = words[3],
        .off_cpu = config->capture.kinds[KIND_OFF_CPU],
    });
    history_append(history, window);
    pusher_wake(pusher);
    history_maintain(history);
}

static void print_counters(History *history, Pusher *pusher, const GError *probe_error)
{
    PushStats push = pusher_stats(pusher);
    HistoryStats kept = history_stats(history);
    json_auto_t *counters = json_pack(
        "{sI sI sI sI sI ss sI sI sI ss?}", "sent", push.sent, "pending", push.pending, "rejected",
        push.rejected, "expired", push.expired, "failures", push.failures, "last_error",
        push.last_error, "windows", kept.windows, "in_memory", kept.in_memory, "damaged",
        kept.damaged, "probe_error", probe_error ? probe_error->message : NULL);
    json_dumpf(counters, stdout, 0);
    putchar('\n');
    fflush(stdout);
}

static void serve(const Config *config, History *history, Pusher *pusher)
{
    for (char line[8192]; fgets(line, sizeof line, stdin);) {
        g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 5);
        g_autoptr(GError) probe_error = NULL;
        if (g_strv_length(words) >= 4)
            close_window(config, history, pusher, words + 1);
        else if (g_str_equal(line, "flush"))
            pusher_flush(pusher, 30 * NS_PER_S);
        else if (g_str_equal(line, "probe"))
            push_probe(&config->push, &probe_error);
        print_counters(history, pusher, probe_error);
    }
}

int main(int argc, char **argv)
{
    log_init();
    signal(SIGPIPE, SIG_IGN);
    g_auto(ConfigSource) source = {0};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    config_add_flags(context, &source);
    g_autoptr(GError) error = NULL;
    if (!command_parse(context, &argc, &argv, false, &error))
        return command_fail(error);

    g_autoptr(Config) config = config_load(&source, &error);
    g_autoptr(History) history = config ? history_open(&config->history, &error) : NULL;
    g_autoptr(Pusher) pusher = history ? pusher_new(&config->push, history, &error) : NULL;
    if (!pusher)
        return command_fail(error);
    serve(config, history, pusher);
    return 0;
}
