#include "base/when.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"

#define DEFAULT_SPAN_NS (60 * NS_PER_S)
/* As seconds this is 1973, or three years ago: a bare number from here on is a Unix time. */
#define FIRST_UNIX_TIME 1e8
/* Nanoseconds since 1970 fit 64 bits until 2262. */
#define LAST_YEAR 2261

#define DAY_PATTERN                                                                                \
    "(?<year>\\d{4})[-/](?<month>\\d\\d?)[-/](?<day>\\d\\d?)|(?<word>today|yesterday)"
#define CLOCK_PATTERN                                                                              \
    "(?<hour>\\d\\d?)(?=:| *[ap]m)(?::(?<minute>\\d\\d)(?::(?<second>\\d\\d(?:[.,]\\d+)?))?)?"     \
    " *(?<half>[ap]m)?"
#define ZONE_PATTERN "(?<offset>[-+]\\d\\d(?::?\\d\\d)?)|(?<zone>[a-z]{1,5})"
#define MOMENT_PATTERN                                                                             \
    "^(?:" DAY_PATTERN ")?(?:(?:^|t|_|,? +)" CLOCK_PATTERN ")?(?<!^) *(?:" ZONE_PATTERN ")?$"

#define MONTHS "janfebmaraprmayjunjulaugsepoctnovdec"
#define MONTH_PATTERN "(?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#define WEEKDAY_PATTERN                                                                            \
    "(?J)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +(?=" MONTH_PATTERN                              \
    "|\\d+[-/]|\\d+ " MONTH_PATTERN ")"
#define WORDY_PATTERN                                                                              \
    "(?J)^(?:" MONTH_PATTERN " +(?<day>\\d\\d?)|(?<day>\\d\\d?)[-/ ]" MONTH_PATTERN ")"            \
    "(?:,?[-/ ](?<year>\\d{4}))?(?:[ :,]+(?<rest>.+?))?(?: (?<year>\\d{4}))?$"

/* Seconds, milliseconds, microseconds or nanoseconds, told apart by their size. */
static bool parse_unix_time(const char *text, int64_t *ns)
{
    const char *digits = text + (*text == '@');
    if (!*digits || digits[strspn(digits, "0123456789.")])
        return false;
    char *end;
    long double value = strtold(digits, &end);
    if (*end || (value < FIRST_UNIX_TIME && digits == text))
        return false;

    long double scale = NS_PER_S;
    while (scale > 1 && value * scale > (long double)INT64_MAX)
        scale /= 1000;
    if (value * scale > (long double)INT64_MAX)
        return false;
    *ns = (int64_t)(value * scale + 0.5L);
    return true;
}

/* "2h", "2h ago", "-2h", and Grafana's "now-2h". */
static bool parse_relative(const char *text, int64_t now_ns, int64_t *ns)
{
    int64_t ago = 0;
    if (!g_str_equal(text, "now")) {
        const char *start = text + (g_str_has_prefix(text, "now-") ? 4 : *text == '-');
        g_autofree char *length =
            g_strndup(start, strlen(start) - (g_str_has_suffix(start, " ago") ? 4 : 0));
        if (!parse_duration(length, &ago, NULL))
            return false;
    }
    *ns = MAX(now_ns - ago, 0);
    return true;
}

/* Never NULL. */
static char *field(const GMatchInfo *match, const char *name)
{
    char *text = g_match_info_fetch_named(match, name);
    return text ? text : g_strdup("");
}

static bool field_is(const GMatchInfo *match, const char *name, const char *expected)
{
    g_autofree char *text = field(match, name);
    return g_str_equal(text, expected);
}

static double number(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = field(match, name);
    return g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL);
}

static bool names_utc(const GMatchInfo *match)
{
    return field_is(match, "zone", "z") || field_is(match, "zone", "utc") ||
           field_is(match, "zone", "gmt");
}

static GTimeZone *zone_of(const GMatchInfo *match)
{
    g_autofree char *offset = field(match, "offset");
    if (*offset)
        return g_time_zone_new_identifier(offset);
    return names_utc(match) ? g_time_zone_new_utc() : g_time_zone_new_local();
}

/* Abbreviations are ambiguous across the world, so only the local zone's own are taken. */
static bool zone_name_fits(const GMatchInfo *match, GDateTime *moment)
{
    g_autofree char *local = g_ascii_strdown(g_date_time_get_timezone_abbreviation(moment), -1);
    return field_is(match, "zone", "") || field_is(match, "zone", local) || names_utc(match);
}

/* When clocks go back, an hour comes twice. Returns the other moment with this clock time, if the
 * text names its zone. */
static GDateTime *repeated_moment(const GMatchInfo *match, GDateTime *moment)
{
    for (int days = -1; days <= 1; days += 2) {
        g_autoptr(GDateTime) near = g_date_time_add(moment, days * G_TIME_SPAN_DAY);
        GTimeSpan shift = g_date_time_get_utc_offset(moment) - g_date_time_get_utc_offset(near);
        g_autoptr(GDateTime) other = g_date_time_add(moment, shift);
        if (zone_name_fits(match, other))
            return g_steal_pointer(&other);
    }
    return NULL;
}

/* -1 for "13pm". */
static int hour_of(const GMatchInfo *match)
{
    int hour = (int)number(match, "hour");
    if (field_is(match, "half", ""))
        return hour;
    if (hour < 1 || hour > 12)
        return -1;
    return hour % 12 + (field_is(match, "half", "pm") ? 12 : 0);
}

/* Where the text has no date, the day is `days_back` before today. */
static bool moment_of(const GMatchInfo *match, int64_t now_ns, int days_back, int64_t *ns)
{
    g_autoptr(GTimeZone) zone = zone_of(match);
    if (!zone)
        return false;

    int year = (int)number(match, "year");
    int month = (int)number(match, "month");
    int day = (int)number(match, "day");
    if (field_is(match, "year", "")) {
        g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now_ns / NS_PER_S);
        g_autoptr(GDateTime) today = g_date_time_to_timezone(utc, zone);
        g_autoptr(GDateTime) then = g_date_time_add_days(today, -days_back);
        g_date_time_get_ymd(then, &year, &month, &day);
    }
    if (year < 1970 || year > LAST_YEAR)
        return false;

    g_autoptr(GDateTime) guess =
        g_date_time_new(zone, year, month, day, hour_of(match), (int)number(match, "minute"),
                        number(match, "second"));
    if (!guess)
        return false;
    g_autoptr(GDateTime) moment =
        zone_name_fits(match, guess) ? g_date_time_ref(guess) : repeated_moment(match, guess);
    if (!moment)
        return false;
    *ns = g_date_time_to_unix(moment) * NS_PER_S + g_date_time_get_microsecond(moment) * NS_PER_US;
    return true;
}

/* With `is_end`, a bare clock time that is still to come today stays today. */
static bool parse_calendar(const char *text, int64_t now_ns, bool is_end, int64_t *ns)
{
    g_autoptr(GRegex) pattern = g_regex_new(MOMENT_PATTERN, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, text, 0, &match) ||
        !moment_of(match, now_ns, field_is(match, "word", "yesterday"), ns))
        return false;

    bool clock_alone = field_is(match, "year", "") && field_is(match, "word", "");
    return !clock_alone || is_end || *ns <= now_ns || moment_of(match, now_ns, 1, ns);
}

static bool parse_in_year(const GMatchInfo *match, int year, int64_t *ns)
{
    g_autofree char *month = field(match, "month");
    g_autofree char *rest = field(match, "rest");
    g_autofree char *text =
        g_strdup_printf("%d-%td-%d %s", year, (strstr(MONTHS, month) - MONTHS) / 3 + 1,
                        (int)number(match, "day"), rest);
    return parse_calendar(g_strchomp(text), 0, false, ns);
}

/* A month by name, as in syslog, nginx, redis and `date`. With no year, its latest past one. */
static bool parse_wordy(const char *text, int64_t now_ns, int64_t *ns)
{
    g_autoptr(GRegex) pattern = g_regex_new(WORDY_PATTERN, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, text, 0, &match))
        return false;
    if (!field_is(match, "year", ""))
        return parse_in_year(match, (int)number(match, "year"), ns);
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_local(now_ns / NS_PER_S);
    int year = g_date_time_get_year(now);
    return (parse_in_year(match, year, ns) && *ns <= now_ns) || parse_in_year(match, year - 1, ns);
}

/* In lower case, and without the weekday before a date. */
static char *tidied(const char *text)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    g_autoptr(GRegex) weekday = g_regex_new(WEEKDAY_PATTERN, G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(weekday, lower, -1, 0, "", 0, NULL) ?: g_steal_pointer(&lower);
}

bool parse_moment(const char *text, int64_t now_ns, int64_t *ns, GError **error)
{
    g_autofree char *tidy = tidied(text);
    if (parse_unix_time(tidy, ns) || parse_relative(tidy, now_ns, ns) ||
        parse_calendar(tidy, now_ns, false, ns) || parse_wordy(tidy, now_ns, ns))
        return true;
    return fail_as(error, ERROR_USAGE,
                   "\"%s\" is not a time. Write one like 2h, 02:55, \"yesterday 21:30\", "
                   "\"2026-03-01 02:55\" or 2026-03-01T02:55:00+01:00.",
                   text);
}

/* With a fraction, or as a Unix time in a finer unit. */
static bool is_finer_than_seconds(const char *text)
{
    return g_regex_match_simple("\\d[.,]\\d|\\d{12}", text, G_REGEX_RAW, 0);
}

bool parse_span(const char *since, const char *until, int64_t now_ns, int64_t *since_ns,
                int64_t *until_ns, GError **error)
{
    int64_t end = now_ns;
    if (until && !parse_moment(until, now_ns, &end, error))
        return false;
    int64_t start = end - DEFAULT_SPAN_NS;
    if (since && !parse_moment(since, now_ns, &start, error))
        return false;

    /* At 03:00, "--since 02:50 --until 03:05" does not end yesterday. */
    g_autofree char *tidy = until && start >= end ? tidied(until) : NULL;
    if (tidy)
        parse_calendar(tidy, now_ns, true, &end);

    /* So that span_takes_window does not take it for a time that was cut to the second. */
    if (since && start % NS_PER_S == 0 && is_finer_than_seconds(since))
        start += NS_PER_US;
    if (start == end && start % NS_PER_S == 0)
        end += NS_PER_S;

    if (start >= end) {
        g_autofree char *first = format_moment(start);
        g_autofree char *last = format_moment(end);
        return fail_as(error, ERROR_USAGE, "the span's start, %s, is not before its end, %s.",
                       first, last);
    }
    *since_ns = start;
    *until_ns = end;
    return true;
}

bool span_takes_window(int64_t since_ns, int64_t until_ns, int64_t start_ns, int64_t end_ns)
{
    if (end_ns <= since_ns || start_ns >= until_ns)
        return false;
    int64_t cut_off_ns = since_ns % NS_PER_S ? NS_PER_MS : NS_PER_S;
    return start_ns >= since_ns || end_ns >= until_ns || end_ns - since_ns >= cut_off_ns;
}

Zone zone_at(int64_t ns)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_local(ns / NS_PER_S);
    Zone zone = {.offset_seconds = (int)(g_date_time_get_utc_offset(moment) / G_TIME_SPAN_SECOND)};
    g_strlcpy(zone.name, g_date_time_get_timezone_abbreviation(moment), sizeof zone.name);
    return zone;
}

char *format_moment(int64_t ns)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_local(ns / NS_PER_S);
    return g_date_time_format(moment, "%F %T %Z");
}
