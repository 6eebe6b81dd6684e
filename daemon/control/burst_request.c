#include "control/burst_request.h"

#include "base/error.h"
#include "base/units.h"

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
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (g_strcmp0(name, KINDS[kind].flag) == 0)
            return parse_switch(value, &request->burst.kinds[kind], error);
    return fail_as(error, ERROR_USAGE, "\"%s\" is not a setting of a capture.", name);
}

bool burst_request_finish(BurstRequest *request, GError **error)
{
    if (request->burst.min_weight && !request->burst.kinds[KIND_OFF_CPU])
        return fail_as(error, ERROR_USAGE, "--min-wait needs --off-cpu.");
    if (!request->burst.frequency)
        request->burst.frequency = DEFAULT_BURST_HZ;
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
}
