/* Drives a Symbolizer from standard input, for tests and benchmarks. One command a line:
 *
 *   names FILE OFFSET...     rows FILE     room BYTES     deadline MS_FROM_NOW     stats
 *
 * Each gets one line of JSON. FILE is a path inside --root. */
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/units.h"
#include "symbolizer/symbolizer.h"

static json_t *describe_error(const GError *error)
{
    static const char *const KINDS[] = {"bad file", "too big", "crashed", "timeout", "system"};
    return json_pack("{ssss}", "error", KINDS[error->code], "message", error->message);
}

static json_t *describe_answer(const SymbolAnswer *answer)
{
    json_t *lines = json_array();
    for (const SymbolLine *line = answer->lines; line < answer->lines + answer->line_count; line++)
        json_array_append_new(lines, json_pack("{sssssssIsI}", "function", line->function, "raw",
                                               line->system_name, "file", line->file, "line",
                                               (json_int_t)line->line, "start_line",
                                               (json_int_t)line->start_line));
    return json_pack("{sIsIso}", "address", (json_int_t)answer->address, "entry",
                     (json_int_t)answer->entry, "lines", lines);
}

static json_t *run_names(Symbolizer *symbolizer, const SymbolFile *file, char **words)
{
    size_t count = g_strv_length(words);
    g_autofree uint64_t *offsets = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        offsets[i] = strtoull(words[i], NULL, 0);

    g_autoptr(GError) error = NULL;
    int64_t started = monotonic_ns();
    g_autoptr(SymbolBatch) batch = symbolizer_names(symbolizer, file, offsets, count, &error);
    double seconds = (double)(monotonic_ns() - started) / NS_PER_S;
    if (!batch)
        return describe_error(error);

    json_t *answers = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(answers, describe_answer(&batch->answers[i]));
    return json_pack("{sssssfso}", "build_id", batch->build_id, "advice", batch->advice, "seconds",
                     seconds, "answers", answers);
}

static json_t *run_rows(Symbolizer *symbolizer, const SymbolFile *file)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) table = symbolizer_rows(symbolizer, file, &error);
    return table ? json_pack("{sI}", "bytes", (json_int_t)g_bytes_get_size(table))
                 : describe_error(error);
}

static json_t *run_command(Symbolizer *symbolizer, const char *root, char **words)
{
    if (g_strv_length(words) < 2) {
        SymbolizerStats stats = symbolizer_stats(symbolizer);
        return json_pack("{sisI}", "pid", stats.pid, "restarts", (json_int_t)stats.restarts);
    }
    if (g_str_equal(words[0], "room")) {
        symbolizer_set_room(symbolizer, strtoull(words[1], NULL, 0), SIZE_MAX);
        return json_object();
    }
    if (g_str_equal(words[0], "deadline")) {
        symbolizer_set_deadline(symbolizer,
                                monotonic_ns() + strtoll(words[1], NULL, 0) * NS_PER_MS);
        return json_object();
    }
    g_autofree char *path = g_build_filename(root, words[1], NULL);
    g_auto(Fd) fd = open(path, O_PATH | O_CLOEXEC);
    g_auto(Fd) root_fd = open(root, O_PATH | O_CLOEXEC);
    SymbolFile file = {g_str_hash(path), fd, root_fd, words[1], .by_address = false};
    return g_str_equal(words[0], "rows") ? run_rows(symbolizer, &file)
                                         : run_names(symbolizer, &file, words + 2);
}

int main(int argc, char **argv)
{
    symbolizer_enter_if_child(argc, argv);

    int memory_mb = 32, cache_kb = 1 << 20, timeout_ms = 60000;
    gboolean symbols_only = false, recurring = false, full_names = false;
    const char *root = "/";
    SymbolizerOptions options = {0};
    const GOptionEntry entries[] = {
        {"root", .arg = G_OPTION_ARG_FILENAME, .arg_data = &root},
        {"memory-mb", .arg = G_OPTION_ARG_INT, .arg_data = &memory_mb},
        {"timeout-ms", .arg = G_OPTION_ARG_INT, .arg_data = &timeout_ms},
        {"symbols-only", .arg_data = &symbols_only},
        {"recurring", .arg_data = &recurring},
        {"full-names", .arg_data = &full_names},
        {"debuginfod", .arg = G_OPTION_ARG_STRING, .arg_data = &options.debuginfod_urls},
        {"cache", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options.debuginfod_cache},
        {"copies", .arg = G_OPTION_ARG_FILENAME, .arg_data = &options.debug_copies},
        {"cache-kb", .arg = G_OPTION_ARG_INT, .arg_data = &cache_kb},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL))
        return 2;
    options.memory_bytes = memory_mb * MIB;
    options.timeout_ns = timeout_ms * NS_PER_MS;
    options.symbols_only = symbols_only;
    options.full_names = full_names;
    options.recurring = recurring;
    options.debuginfod_cache_bytes = cache_kb * KIB;

    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&options);
    g_autofree char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", -1);
        json_auto_t *result = run_command(symbolizer, root, words);
        json_dumpf(result, stdout, JSON_COMPACT);
        puts("");
        fflush(stdout);
    }
    return 0;
}
