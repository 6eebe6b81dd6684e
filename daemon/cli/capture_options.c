#include "cli/capture_options.h"

#include "base/error.h"

static gboolean on_flag(const char *flag, const char *value, void *request, GError **error);

static const GOptionEntry ENTRIES[] = {
    {"duration", 'd', 0, G_OPTION_ARG_CALLBACK, on_flag, "Capture for this long, such as 10s",
     "DUR"},
    {"frequency", 'F', 0, G_OPTION_ARG_CALLBACK, on_flag,
     "Samples a second on each CPU (default " G_STRINGIFY(DEFAULT_BURST_HZ) ")", "HZ"},
    {"pid", 'p', 0, G_OPTION_ARG_CALLBACK, on_flag,
     "Only this process, its threads and all its descendants (repeatable)", "PID"},
    {"off-cpu", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, on_flag,
     "Show where threads wait, instead of where they run", NULL},
    {"min-wait", 0, 0, G_OPTION_ARG_CALLBACK, on_flag, "With --off-cpu, leave out shorter waits",
     "DUR"},
    {"memory", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, on_flag,
     "Show who makes memory resident and keeps it, in any language", NULL},
    {"alloc", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, on_flag,
     "Show who calls malloc and does not free; places probes", NULL},
    {"time", 0, 0, G_OPTION_ARG_CALLBACK, on_flag,
     "Time each call of this name or glob; places probes (repeatable)", "FUNCTION"},
    G_OPTION_ENTRY_NULL,
};

/* GLib passes the flag as it was typed: "-d" or "--duration". */
static const char *long_name(const char *flag)
{
    for (const GOptionEntry *entry = ENTRIES; entry->long_name; entry++)
        if (entry->short_name == flag[1])
            return entry->long_name;
    return flag + 2;
}

static gboolean on_flag(const char *flag, const char *value, void *request, GError **error)
{
    if (burst_request_set(request, long_name(flag), value ? value : "yes", error))
        return true;
    g_prefix_error(error, "%s: ", flag);
    return false;
}

GOptionGroup *capture_option_group(BurstRequest *request)
{
    GOptionGroup *group =
        g_option_group_new("capture", "Capture options:", "Show capture options", request, NULL);
    g_option_group_add_entries(group, ENTRIES);
    return group;
}

static bool check_type(const char *type, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < CAPTURE_COLUMN_COUNT; i++) {
        if (CAPTURE_COLUMNS[i].is_max)
            continue;
        if (g_str_equal(type, CAPTURE_COLUMNS[i].type))
            return true;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", CAPTURE_COLUMNS[i].type);
    }
    return fail_as(error, ERROR_USAGE, "--type: a capture has no sample type \"%s\". Types: %s.",
                   type, known->str);
}

bool capture_options_finish(BurstRequest *request, bool has_targets, char **type, GError **error)
{
    if (burst_request_kind(request) && !*type)
        *type = g_strdup(kind_type(burst_request_kind(request)));
    enum kind kind = kind_with_type(*type ?: "");
    if (kind < KIND_COUNT)
        burst_request_add_kind(request, &KINDS[kind]);
    if (kind == KIND_CPU && !request->burst.frequency)
        request->burst.frequency = DEFAULT_BURST_HZ;
    return (!*type || check_type(*type, error)) &&
           burst_request_finish(request, has_targets, error);
}
