#include "format/lookalikes.h"

#include "base/error.h"
#include "format/input_limits.h"

/* The tests run each of the commands that use jq or perf, as it is printed. */
#define INTO_VIEW " | smolder view -"
#define CONVERT "Convert it: "

#define FROM_JFR                                                                                   \
    "jfr print --json --stack-depth 2048 --events jdk.ExecutionSample FILE | jq -r "               \
    "'.recording.events[].values.stackTrace.frames | reverse | "                                   \
    "map(.method | \"\\(.type.name).\\(.name)\") | join(\";\") + \" 1\"'"
#define FROM_CPUPROFILE                                                                            \
    "jq -r 'INDEX(.nodes[]; .id) as $n | INDEX(.samples | group_by(.)[]; .[0]) as $c | "           \
    "def f($p): ($p + .callFrame.functionName) as $s | \"\\($s)  \\($c[\"\\(.id)\"] | length)\", " \
    "($n[\"\\(.children[]?)\"] | f($s + \";\")); .nodes[0] | f(\"\")' FILE"
#define FROM_SAMPLED_SPEEDSCOPE                                                                    \
    "jq -r '.shared.frames as $f | .profiles[] | [.samples, .weights] | transpose[] | "            \
    "\"\\([$f[.[0][]].name] | join(\";\")) \\(.[1])\"' FILE"
#define FROM_EVENTED_SPEEDSCOPE                                                                    \
    "jq -r '.shared.frames as $f | .profiles[] | foreach .events[] as $e ({s: []}; "               \
    "{was: ., t: $e.at, s: (if $e.type == \"O\" then .s + [$f[$e.frame].name] else .s[:-1] end)} " \
    "| del(.was.was); select(.was.s != []) | \"\\(.was.s | join(\";\")) \\(.t - .was.t)\")' FILE"

static const char *by_first_bytes(Slice file)
{
    static const struct {
        const char *start;
        size_t length;
        const char *verdict;
    } KNOWN[] = {
#define BYTES(literal) literal, sizeof(literal) - 1
        {BYTES("PERFILE2"), "perf's own format. " CONVERT "perf script -i FILE" INTO_VIEW},
        {BYTES("FLR\0"), "a recording of Java Flight Recorder (JFR). " CONVERT FROM_JFR INTO_VIEW},
        {BYTES("\177ELF"), "a program. To name frames from it, give it to --symbols."},
        {BYTES("\3757zXZ"), "packed with xz. Use \"xzcat FILE" INTO_VIEW "\"."},
        {BYTES("\x28\xb5\x2f\xfd"), "packed with zstd. Use \"zstdcat FILE" INTO_VIEW "\"."},
        {BYTES("<!doctype "), "a page, for a browser. Give the profile that it was made from."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN); i++)
        if (slice_length(file) >= KNOWN[i].length &&
            g_ascii_strncasecmp(file.start, KNOWN[i].start, KNOWN[i].length) == 0)
            return KNOWN[i].verdict;
    return NULL;
}

/* PHP's stacks start with "{main}", and others with "[unknown]". */
static bool is_json(Slice text)
{
    Slice inside = slice_trimmed((Slice){text.start + 1, text.end});
    if (*text.start == '[' && slice_starts_with(inside, "{"))
        return is_json(inside);
    return *text.start == '{' && slice_starts_with(inside, "\"");
}

static const char *of_json(Slice text)
{
    if (slice_contains(text, "\"shared\"") && slice_contains(text, "\"profiles\""))
        return slice_contains(text, "\"evented\"")
                   ? "speedscope's JSON. " CONVERT FROM_EVENTED_SPEEDSCOPE INTO_VIEW
                   : "speedscope's JSON. " CONVERT FROM_SAMPLED_SPEEDSCOPE INTO_VIEW;
    if (slice_contains(text, "\"callFrame\"") && !slice_contains(text, "\"ProfileChunk\""))
        return "a .cpuprofile of Node.js or Chrome. " CONVERT FROM_CPUPROFILE INTO_VIEW;
    if (slice_contains(text, "\"attached_probes\""))
        return "bpftrace's JSON. Run it without \"-f json\", and give its output to "
               "stackcollapse-bpftrace.pl, from github.com/brendangregg/FlameGraph.";
    return "JSON. Only pprof, folded text, the text of \"perf script\" and Pyroscope's tree bytes "
           "can be read.";
}

/* "Attaching 1 probe...", or with -q the first map: "@[", "@name[key, " or "@name[key]: 12". */
static bool is_bpftrace(Slice line)
{
    g_autofree char *text = g_strndup(line.start, MIN(slice_length(line), MAX_INPUT_NAME_BYTES));
    return g_regex_match_simple(
        "^(Attach(ing|ed) \\d+ probes?(\\.\\.\\.)?|@\\w*\\[(.*,|.*\\]: \\d+)?)$", text, G_REGEX_RAW,
        0);
}

static const char *by_first_line(Slice file)
{
    Lines lines = lines_of(file);
    Slice line;
    if (memchr(file.start, '\0', slice_length(file)) || !lines_next_content(&lines, &line))
        return NULL;
    line = slice_trimmed(line);
    if (is_json((Slice){line.start, file.end}))
        return of_json(file);
    if (is_bpftrace(line))
        return "bpftrace's output. Convert it with the script from "
               "github.com/brendangregg/FlameGraph: stackcollapse-bpftrace.pl FILE" INTO_VIEW;
    return NULL;
}

bool lookalike_check(Slice file, GError **error)
{
    const char *verdict = by_first_bytes(file) ?: by_first_line(file);
    return !verdict || fail(error, "it is %s", verdict);
}
