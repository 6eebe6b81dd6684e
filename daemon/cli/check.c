/* `smolder check`: whether the daemon would run here, and what to do where it would not. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/sampler/host.h"
#include "cli/command.h"
#include "config/config.h"
#include "targets/cgroups.h"

typedef struct {
    json_t *results;
    bool failed;
} Report;

static void add_result(Report *report, const char *name, const char *status, const char *detail)
{
    json_array_append_new(report->results, json_pack("{s:s, s:s, s:o}", "name", name, "status",
                                                     status, "detail", text_to_json(detail)));
}

/* Takes the error if there is one; else `detail` tells what was found. */
static void conclude(Report *report, const char *name, GError **error, const char *detail)
{
    add_result(report, name, *error ? "failed" : "ok", *error ? (*error)->message : detail);
    report->failed |= *error != NULL;
    g_clear_error(error);
}

static void check_config(Report *report, const Config *config, GError **error)
{
    g_autoptr(GString) files = g_string_new(NULL);
    for (unsigned i = 0; config && i < config->files->len; i++)
        g_string_append_printf(files, "%s%s", i ? ", " : "", (char *)config->files->pdata[i]);
    if (config)
        push_options_check(&config->push, error);
    conclude(report, "configuration", error,
             files->len ? files->str : "no file; the defaults apply");
}

/* Loads the sampler without starting a timer: the verifier has the last word on a kernel. */
static Capture *try_sampler(const Config *config, GError **error)
{
    g_autoptr(Targets) targets = targets_new(&config->targets);
    CaptureOptions options = config->capture;
    options.frequency = 0;
    options.targets = targets;
    options.spill_dir = g_get_tmp_dir();
    return capture_new(&options, error);
}

/* `refusal` is the sampler's, and is taken if it is about the kernel. */
static void check_host(Report *report, const Host *host, Capture *capture, GError **refusal)
{
    GError *error =
        g_error_matches(*refusal, SMOLDER_ERROR, ERROR_KERNEL) ? g_steal_pointer(refusal) : NULL;
    g_autofree char *findings = capture
                                    ? capture_describe_kernel(capture)
                                    : g_strdup("not examined, since the sampler was not loaded");
    g_autofree char *detail = g_strjoin(": ", host->kernel.release, findings, NULL);
    if (capture || error)
        conclude(report, "kernel", &error, detail);
    else
        add_result(report, "kernel", "warning", detail);
    host_check_btf(host, &error);
    conclude(report, "btf", &error, "present");
    host_check_lockdown(host, &error);
    conclude(report, "lockdown", &error, "BPF may read kernel memory");
    host_check_capabilities(host, &error);
    conclude(report, "capabilities", &error, "sufficient");
}

static void check_cgroups(Report *report, const Config *config)
{
    Hierarchy hierarchy = naming_hierarchy(config ? config->capture.cgroup : NULL);
    bool is_mounted = *hierarchy.mount;
    add_result(report, "cgroups", is_mounted ? "ok" : "warning",
               is_mounted ? hierarchy.mount : NO_CGROUPS);
}

/* A folder that is missing will be made, so the nearest one that exists decides. */
static void check_folder(Report *report, const char *name, const char *folder, const char *key)
{
    g_autofree char *existing = g_strdup(folder);
    while (!g_file_test(existing, G_FILE_TEST_EXISTS)) {
        g_autofree char *missing = existing;
        existing = g_path_get_dirname(missing);
    }
    GError *error = NULL;
    if (!g_file_test(existing, G_FILE_TEST_IS_DIR))
        fail(&error, "%s is not a folder. Choose another place with --%s.", existing, key);
    else if (faccessat(AT_FDCWD, existing, W_OK | X_OK, AT_EACCESS) < 0)
        fail(&error, "cannot write in %s. Run as its owner, or choose another place with --%s.",
             existing, key);
    conclude(report, name, &error, folder);
}

static void check_sampler(Report *report, Capture *capture, GError **refusal)
{
    if (capture || *refusal)
        conclude(report, "sampler", refusal, "loads");
    g_autoptr(CaptureStats) stats = capture ? capture_stats(capture) : NULL;
    for (unsigned i = 0; stats && i < stats->notes->len; i++)
        add_result(report, "sampler", "warning", stats->notes->pdata[i]);
}

static void check_server(Report *report, const Config *config)
{
    GError *error = NULL;
    if (config->push.url)
        push_probe(&config->push, &error);
    conclude(report, "server", &error,
             config->push.url ? "answers" : "none is configured; the history stays on this host");
}

static void check_kubernetes(Report *report, const Config *config)
{
    g_autoptr(PodWatch) watch = pod_watch_new(&config->kubernetes, NULL);
    pod_watch_follow(watch, (char *[]){NULL});
    PodWatchStats stats;
    while (stats = pod_watch_stats(watch), !stats.is_watching && !stats.failures)
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    GError *error = NULL;
    if (!stats.is_watching)
        fail(&error, "%s", stats.last_error);
    conclude(report, "kubernetes", &error, "the API server allows the watch");
}

static void check_beyond_config(Report *report, const Config *config)
{
    Host host = host_inspect();
    GError *refusal = NULL;
    g_autoptr(Capture) capture =
        config && host_require(NULL) ? try_sampler(config, &refusal) : NULL;
    check_host(report, &host, capture, &refusal);
    check_cgroups(report, config);
    check_sampler(report, capture, &refusal);
    g_clear_pointer(&capture, capture_free);
    if (!config)
        return;
    check_folder(report, "state folder", config->history.state_dir, "state-dir");
    g_autofree char *socket_folder = g_path_get_dirname(config->control.socket_path);
    check_folder(report, "socket folder", socket_folder, "socket");
    check_server(report, config);
    if (config->kubernetes.node)
        check_kubernetes(report, config);
}

static void print_json(const Report *report, const Config *config)
{
    json_auto_t *all = json_pack("{s:b, s:O, s:o?}", "ok", !report->failed, "checks",
                                 report->results, "config", config ? config_to_json(config) : NULL);
    json_dumpf(all, stdout, JSON_INDENT(2));
    putchar('\n');
}

static const char *result_text(const json_t *result, const char *key)
{
    return json_string_value(json_object_get(result, key));
}

/* Failures are messages too, so they reach standard error in either format. */
static void print_results(const Report *report, bool as_json)
{
    for (size_t i = 0; i < json_array_size(report->results); i++) {
        const json_t *result = json_array_get(report->results, i);
        const char *status = result_text(result, "status");
        g_autofree char *detail = text_printable(result_text(result, "detail"));
        if (!as_json)
            printf("%-8s %-14s %s\n", status, result_text(result, "name"), detail);
        if (g_str_equal(status, "failed") && (as_json || !isatty(STDOUT_FILENO)))
            g_warning("%s", detail);
    }
}

int command_check(int argc, char **argv)
{
    gboolean config_only = false, as_json = false;
    const GOptionEntry entries[] = {
        {"config-only", 0, 0, G_OPTION_ARG_NONE, &config_only, "Check only the configuration",
         NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON, with the effective configuration",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(ConfigSource) source = {0};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Check the host, the configuration and the server.");
    g_option_context_add_main_entries(context, entries, NULL);
    config_add_flags(context, &source);

    g_autoptr(GError) error = NULL;
    if (!command_parse(context, &argc, &argv, false, &error))
        return command_fail(error);
    g_autoptr(Config) config = config_load(&source, &error);
    if (g_error_matches(error, SMOLDER_ERROR, ERROR_USAGE))
        return command_fail(error);

    json_auto_t *results = json_array();
    Report report = {.results = results};
    check_config(&report, config, &error);
    if (!config_only)
        check_beyond_config(&report, config);

    if (as_json)
        print_json(&report, config);
    print_results(&report, as_json);
    return report.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
