#include "control/burst_request.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_FUNCTION_BYTES 1024

static bool set_duration(BurstRequest *request, const char *value, GError **error)
{
    if (!parse_duration(value, &request->duration_ns, error))
        return false;
    return request->duration_ns > 0 ||
           fail_as(error, ERROR_USAGE, "the duration must be above zero, such as 10s.");
}

static bool set_frequency(BurstRequest *request, const char *value, GError **error)
{
    guint64 hz;
    if (!g_ascii_string_to_unsigned(value, 10, 1, CAPTURE_MAX_HZ, &hz, NULL))
        return fail_as(error, ERROR_USAGE, "\"%s\" is not a rate: give 1 to %d samples a second.",
                       value, CAPTURE_MAX_HZ);
    request->burst.frequency = (unsigned)hz;
    return true;
}

/* pidof separates with spaces, pgrep with newlines, and people with commas. */
static bool add_pids(BurstRequest *request, const char *value, GError **error)
{
    if (!request->pids)
        request->pids = g_array_new(false, false, sizeof(int));

    g_auto(GStrv) words = g_strsplit_set(value, ", \n", -1);
    for (char **word = words; *word; word++) {
        guint64 number;
        if (!**word)
            continue;
        if (!g_ascii_string_to_unsigned(*word, 10, 1, G_MAXINT, &number, NULL))
            return fail_as(error, ERROR_USAGE, "\"%s\" is not a process ID.", *word);
        int pid = (int)number;
        g_array_append_val(request->pids, pid);
    }
    /* An empty list would mean the whole host, which a failed $(pidof ...) does not ask for. */
    if (request->pids->len == request->burst.pid_count)
        return fail_as(error, ERROR_USAGE, "the list of process IDs is empty.");
    if (request->pids->len > MAX_BURST_PIDS)
        return fail_as(error, ERROR_USAGE,
                       "a capture takes at most %d process IDs. Give their parent's: its "
                       "descendants are included, however many.",
                       MAX_BURST_PIDS);

    request->burst.pids = &g_array_index(request->pids, int, 0);
    request->burst.pid_count = request->pids->len;
    return true;
}

void burst_request_add_kind(BurstRequest *request, const Kind *kind)
{
    for (enum kind each = 0; each < KIND_COUNT; each++)
        request->burst.kinds[each] |= kind->flag && g_strcmp0(kind->flag, KINDS[each].flag) == 0;
}

static bool add_function(BurstRequest *request, const char *value, GError **error)
{
    g_autofree char *name = g_strstrip(g_strdup(value));
    g_autofree char *printable = text_printable(name);
    if (!request->functions)
        request->functions = g_ptr_array_new_null_terminated(1, g_free, true);
    if (!*name || *name == '-' || !g_str_equal(name, printable))
        return fail_as(error, ERROR_USAGE, "\"%s\" is not the name of a function.", printable);
    if (request->functions->len == MAX_PATTERNS || strlen(name) > MAX_FUNCTION_BYTES)
        return fail_as(error, ERROR_USAGE,
                       "a capture times at most %d names of up to %d bytes. Use a glob.",
                       MAX_PATTERNS, MAX_FUNCTION_BYTES);
    g_ptr_array_add(request->functions, g_steal_pointer(&name));
    request->burst.functions = (char **)request->functions->pdata;
    burst_request_add_kind(request, &KINDS[KIND_SELF_TIME]);
    return true;
}

static bool switch_kind(BurstRequest *request, const Kind *kind, const char *value, GError **error)
{
    bool is_on;
    if (!parse_switch(value, &is_on, error))
        return false;
    for (enum kind each = 0; each < KIND_COUNT; each++)
        if (g_strcmp0(kind->flag, KINDS[each].flag) == 0)
            request->burst.kinds[each] = is_on;
    return true;
}

bool burst_request_set(BurstRequest *request, const char *name, const char *value, GError **error)
{
    request->given = true;
    if (g_str_equal(name, "duration"))
        return set_duration(request, value, error);
    if (g_str_equal(name, "frequency"))
        return set_frequency(request, value, error);
    if (g_str_equal(name, "pid"))
        return add_pids(request, value, error);
    if (g_str_equal(name, "min-wait"))
        return parse_duration(value, &request->burst.min_weight, error);
    if (g_str_equal(name, KINDS[KIND_SELF_TIME].flag))
        return add_function(request, value, error);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (g_strcmp0(name, KINDS[kind].flag) == 0)
            return switch_kind(request, &KINDS[kind], value, error);
    return fail_as(error, ERROR_USAGE, "\"%s\" is not a setting of a capture.", name);
}

bool burst_request_finish(BurstRequest *request, bool has_targets, GError **error)
{
    BurstOptions *burst = &request->burst;
    const Kind *shown = burst_request_kind(request);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (burst->kinds[kind] && !g_str_equal(KINDS[kind].flag, shown->flag))
            return fail_as(error, ERROR_USAGE, "a capture is of --%s or of --%s, not both.",
                           shown->flag, KINDS[kind].flag);
    if (burst->min_weight && !burst->kinds[KIND_OFF_CPU])
        return fail_as(error, ERROR_USAGE, "--min-wait needs --off-cpu.");
    if (burst->kinds[KIND_SELF_TIME] && !burst->functions)
        return fail_as(error, ERROR_USAGE, "that type needs --time FUNCTION.");
    if (burst_has_probes(burst) && !burst->pid_count && !has_targets)
        return fail_as(error, ERROR_USAGE,
                       "--%s places probes, so it is only for chosen processes. Give -p PID, or "
                       "to record a command or --cgroup.",
                       shown->flag);
    /* Ticks would lengthen the calls that are timed, and tell nothing of memory. */
    if (!burst->frequency && (!shown || burst->kinds[KIND_OFF_CPU]))
        burst->frequency = DEFAULT_BURST_HZ;
    return true;
}

const Kind *burst_request_kind(const BurstRequest *request)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (request->burst.kinds[kind])
            return &KINDS[kind];
    return NULL;
}

void burst_request_clear(BurstRequest *request)
{
    g_clear_pointer(&request->pids, g_array_unref);
    g_clear_pointer(&request->functions, g_ptr_array_unref);
}
