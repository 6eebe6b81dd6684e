#include "base/error.h"
#include "base/units.h"
#include "base/when.h"

/* Central European time, with no need of tzdata. Its clocks go forward on 2026-03-29 at 02:00. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW "2026-03-29T10:00:00Z"

static int64_t utc(const char *text)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(text, NULL);
    return g_date_time_to_unix(moment) * NS_PER_S + g_date_time_get_microsecond(moment) * NS_PER_US;
}

static void test_accepted(void)
{
    static const char *const CASES[][2] = {
        {"now", NOW},
        {" Now\n", NOW},
        {"90", "2026-03-29T09:58:30Z"},
        {"2h", "2026-03-29T08:00:00Z"},
        {"-2h", "2026-03-29T08:00:00Z"},
        {"now-2h", "2026-03-29T08:00:00Z"},
        {"1 hour 30 min ago", "2026-03-29T08:30:00Z"},
        {"3000w", "1970-01-01T00:00:00Z"},
        {"11:59", "2026-03-29T09:59:00Z"},
        {"12:00", NOW},
        {"12:01", "2026-03-28T11:01:00Z"},
        {"1:55", "2026-03-29T00:55:00Z"},
        {"9:30:15.25", "2026-03-29T07:30:15.25Z"},
        {"9pm", "2026-03-28T20:00:00Z"},
        {"12:15 AM", "2026-03-28T23:15:00Z"},
        {"10:30 UTC", "2026-03-28T10:30:00Z"},
        {"09:30Z", "2026-03-29T09:30:00Z"},
        {"today", "2026-03-28T23:00:00Z"},
        {"today 18:00", "2026-03-29T16:00:00Z"},
        {"yesterday", "2026-03-27T23:00:00Z"},
        {"Yesterday 9:30pm", "2026-03-28T20:30:00Z"},
        {"2026-03-01", "2026-02-28T23:00:00Z"},
        {"2026/3/1 2:55", "2026-03-01T01:55:00Z"},
        {"2026-03-01 02:55:10,5", "2026-03-01T01:55:10.5Z"},
        {"2026-03-01 02:55:10 CET", "2026-03-01T01:55:10Z"},
        {"2026-03-29 04:00:00 CEST", "2026-03-29T02:00:00Z"},
        {"2026-03-01T02:55:00Z", "2026-03-01T02:55:00Z"},
        {"2026-03-01T02:55:00.123456-05:00", "2026-03-01T07:55:00.123456Z"},
        {"2026-03-01 02:55 +0530", "2026-02-28T21:25:00Z"},
        {"Mar  1 02:55:10", "2026-03-01T01:55:10Z"},
        {"Dec 25 02:55", "2025-12-25T01:55:00Z"},
        {"March 1, 2026 9:30pm", "2026-03-01T20:30:00Z"},
        {"1 March", "2026-02-28T23:00:00Z"},
        {"01 Mar 2026 02:55:10.25", "2026-03-01T01:55:10.25Z"},
        {"01/Mar/2026:02:55:10 +0000", "2026-03-01T02:55:10Z"},
        {"Sun 2026-03-01 02:55:10 CET", "2026-03-01T01:55:10Z"},
        {"Sat Mar  1 02:55:10 UTC 2025", "2025-03-01T02:55:10Z"},
        {"Sun, 01 Mar 2026 02:55:10 -0500", "2026-03-01T07:55:10Z"},
        {"1772333700", "2026-03-01T02:55:00Z"},
        {"1772333700.5", "2026-03-01T02:55:00.5Z"},
        {"1772333700123", "2026-03-01T02:55:00.123Z"},
        {"1772333700123456000", "2026-03-01T02:55:00.123456Z"},
        {"@60", "1970-01-01T00:01:00Z"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        int64_t ns = -1;
        g_test_message("%s", CASES[i][0]);
        parse_moment(CASES[i][0], utc(NOW), &ns, &error);
        g_assert_no_error(error);
        g_assert_cmpint(ns, ==, utc(CASES[i][1]));
    }
}

static void test_refused(void)
{
    static const char *const CASES[] = {
        "",          "ago",        "utc",        "soon",       "25:00",      "10:61",
        "13pm",      "2026-02-30", "2026-13-01", "9999-01-01", "1969-12-31", "10:00 EST",
        "10:00 +99", "2h later",   "1.2.3",      "@",          "\xff:00",    "99999999999999999999",
        "Feb 30",    "Mon 02:55",  "Mon 9 pm",   "Mon 2 h",    "March",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        int64_t ns;
        g_test_message("case %zu", i);
        g_assert_false(parse_moment(CASES[i], utc(NOW), &ns, &error));
        g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
    }
}

static void test_span(void)
{
    int64_t since, until;
    g_assert_true(parse_span(NULL, NULL, utc(NOW), &since, &until, NULL));
    g_assert_cmpint(since, ==, utc("2026-03-29T09:59:00Z"));
    g_assert_cmpint(until, ==, utc(NOW));

    g_assert_true(parse_span(NULL, "1h", utc(NOW), &since, &until, NULL));
    g_assert_cmpint(since, ==, utc("2026-03-29T08:59:00Z"));

    g_assert_true(parse_span("11:50", "12:05", utc(NOW), &since, &until, NULL));
    g_assert_cmpint(until, ==, utc("2026-03-29T10:05:00Z"));
    g_assert_true(parse_span("12:01", "12:05", utc(NOW), &since, &until, NULL));
    g_assert_cmpint(until, ==, utc("2026-03-28T11:05:00Z"));
    g_assert_false(parse_span("11:50", "11:40", utc(NOW), &since, &until, NULL));

    g_autoptr(GError) error = NULL;
    g_assert_false(parse_span("90m", "2h", utc(NOW), &since, &until, &error));
    g_assert_cmpstr(error->message, ==,
                    "the span's start, 2026-03-29 10:30:00 CEST, is not before its end, "
                    "2026-03-29 10:00:00 CEST.");
}

int main(int argc, char **argv)
{
    g_setenv("TZ", ZONE, true);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/when/accepted", test_accepted);
    g_test_add_func("/when/refused", test_refused);
    g_test_add_func("/when/span", test_span);
    return g_test_run();
}
