#include "format/perf_line.h"

#define INLINED " (inlined)"

enum {
    GROUP_COMM = 1,
    GROUP_PID,
    GROUP_TID,
    GROUP_SECONDS,
    GROUP_PERIOD,
    GROUP_EVENT,
};

/* A thread's name may hold anything, so it is whatever comes before the rest. */
static const char HEADING[] = "^(?:(.{1,64}?) ++)?"
                              "(?:(-?\\d{1,10})/)?(-?\\d{1,10}) ++"
                              "(?:\\[\\d+\\] ++)?" /* the CPU */
                              "(?:[A-Za-z]+ ++)?"  /* -F +misc */
                              "(\\d{1,10}\\.\\d{1,9}): ++"
                              "(?:PERF_RECORD_|(?:(\\d{1,18}) ++)?(\\S{1,255}):(?= |$))";

static const GRegex *heading_regex(void)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(HEADING, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL));
    return regex;
}

static Slice group(const GMatchInfo *match, Slice line, int number)
{
    int start = -1, end = -1;
    g_match_info_fetch_pos(match, number, &start, &end);
    return start < 0 ? (Slice){line.start, line.start}
                     : (Slice){line.start + start, line.start + end};
}

bool perf_line_heading(Slice line, PerfHeading *heading)
{
    line = slice_trimmed(line);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(heading_regex(), line.start, (gssize)slice_length(line), 0, 0, &match,
                            NULL))
        return false;
    /* Both numbers are followed by something else within the line. */
    Slice period = group(match, line, GROUP_PERIOD);
    *heading = (PerfHeading){
        .comm = group(match, line, GROUP_COMM),
        .pid = group(match, line, GROUP_PID),
        .tid = group(match, line, GROUP_TID),
        .seconds = g_ascii_strtod(group(match, line, GROUP_SECONDS).start, NULL),
        .period = slice_length(period) ? g_ascii_strtoll(period.start, NULL, 10) : 0,
        .event = group(match, line, GROUP_EVENT),
        .rest = {group(match, line, 0).end, line.end},
    };
    return true;
}

static bool take_suffix(Slice *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (slice_length(*text) < length || memcmp(text->end - length, suffix, length) != 0)
        return false;
    text->end -= length;
    return true;
}

static bool take_offset(Slice *symbol)
{
    Slice rest = *symbol;
    while (slice_length(rest) && g_ascii_isxdigit(rest.end[-1]))
        rest.end--;
    if (!take_suffix(&rest, "+0x"))
        return false;
    *symbol = rest;
    return true;
}

/* Both a symbol of C++ and a path may hold parentheses. */
static void take_module(Slice *text, PerfFrame *frame)
{
    Slice inside = *text;
    if (!take_suffix(&inside, ")"))
        return;
    for (const char *open = inside.end; (open = memrchr(text->start, '(', open - text->start));) {
        Slice symbol = {text->start, open};
        if (take_suffix(&symbol, " ") &&
            (open[1] == '/' || open[1] == '[' || take_offset(&symbol))) {
            frame->module = (Slice){open + 1, inside.end};
            *text = symbol;
            return;
        }
    }
}

bool perf_line_frame(Slice line, PerfFrame *frame)
{
    Slice text = slice_trimmed(line), none = {text.start, text.start};
    Slice address = slice_take_until(&text, ' ');
    *frame = (PerfFrame){.module = none, .file = none};
    if (!slice_length(address) || slice_length(address) > PERF_ADDRESS_COLUMNS)
        return false;
    for (const char *digit = address.start; digit < address.end; digit++) {
        if (!g_ascii_isxdigit(*digit))
            return false;
        frame->address = frame->address << 4 | g_ascii_xdigit_value(*digit);
    }
    /* With its space, in case there is no symbol. */
    text.start = address.end;
    frame->is_inlined = take_suffix(&text, INLINED);
    take_module(&text, frame);
    take_offset(&text);
    frame->symbol = slice_trimmed(text);
    return true;
}

/* A tracepoint's fields or the address of data may come first. The frame's address is the last word
 * of digits that fills its columns, or that is padded to them. */
bool perf_line_own_frame(const PerfHeading *heading, PerfFrame *frame)
{
    Slice rest = heading->rest;
    const char *found = NULL;
    for (const char *at = rest.start; at < rest.end;) {
        const char *field = at;
        while (at < rest.end && *at == ' ')
            at++;
        const char *word = at;
        while (at < rest.end && g_ascii_isxdigit(*at))
            at++;
        if (at > word && at - field > PERF_ADDRESS_COLUMNS && (at == rest.end || *at == ' '))
            found = word;
        while (at < rest.end && *at != ' ')
            at++;
    }
    return perf_line_frame((Slice){found ?: rest.start, rest.end}, frame) &&
           (found || slice_length(frame->module));
}

/* Where there is no line, it has a module or a symbol, and an address. */
bool perf_line_source(Slice line, PerfFrame *frame)
{
    if (!slice_starts_with(line, "  ") || slice_starts_with(line, "   "))
        return false;
    Slice text = slice_trimmed(line);
    frame->is_inlined |= take_suffix(&text, INLINED);
    uint32_t number = 0;
    for (uint32_t unit = 1;
         unit <= 100000000 && slice_length(text) && g_ascii_isdigit(text.end[-1]); unit *= 10)
        number += unit * g_ascii_digit_value(*--text.end);
    if (number && take_suffix(&text, ":")) {
        frame->file = text;
        frame->line = number;
    }
    return true;
}
