#include "push/answer.h"

#include <jansson.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

static void set_message(Answer *answer, const char *what, const char *detail)
{
    g_autofree char *whole = g_strconcat(what, *detail ? ": " : "", detail, NULL);
    g_autofree char *text = text_printable(whole);
    const char *end;
    g_utf8_validate_len(text, MIN(strlen(text), sizeof answer->message - 1), &end);
    g_strlcpy(answer->message, text, end - text + 1);
}

/* Pyroscope's errors are JSON. Other text comes from a proxy. */
static char *pyroscope_message(const char *body)
{
    json_auto_t *root = json_loads(body, 0, NULL);
    return g_strdup(json_string_value(json_object_get(root, "message")));
}

/* The wording depends on the server's release, and on the endpoint. */
static bool names_a_size_limit(const char *text)
{
    return strstr(text, "max_profile_size_byte") ||
           strstr(text, "max_profile_stacktrace_samples") ||
           strstr(text, "payload size exceeds limit") || strstr(text, "decompressed size exceeds");
}

/* Pyroscope acknowledges with an empty body. A login page that says 200 has stored nothing. */
static bool is_web_page(const char *text)
{
    return strcasestr(text, "<html") || strcasestr(text, "<!doctype html");
}

/* The moment that follows `words`, as Go prints it: "2026-03-01 02:55:10.25 +0000 UTC". */
static bool read_moment(const char *text, const char *words, int64_t *ns)
{
    const char *start = strstr(text, words);
    struct tm fields = {0};
    const char *rest = start ? strptime(start + strlen(words), "%Y-%m-%d %H:%M:%S", &fields) : NULL;
    if (!rest)
        return false;
    int64_t fraction_ns = 0, unit_ns = NS_PER_S;
    if (*rest == '.')
        while (g_ascii_isdigit(*++rest))
            fraction_ns += (*rest - '0') * (unit_ns /= 10);
    if (!strptime(rest, " %z", &fields))
        return false;
    long zone_seconds = fields.tm_gmtoff;
    int64_t seconds = timegm(&fields) - zone_seconds;
    *ns = CLAMP(seconds, 0, INT64_MAX / NS_PER_S - 1) * NS_PER_S + fraction_ns;
    return true;
}

/* Too old and too new have the same words, which end in "(profile timestamp: T, the ingestion
 * window starts at A and ends at B)". A server may lack either bound. */
static Verdict judge_time(const char *text, Answer *answer)
{
    int64_t stamp_ns, earliest_ns;
    if (!read_moment(text, "profile timestamp: ", &stamp_ns))
        return VERDICT_RETRY;
    if (read_moment(text, "ends at ", &answer->latest_ns) && stamp_ns >= answer->latest_ns)
        return VERDICT_TOO_NEW;
    return read_moment(text, "starts at ", &earliest_ns) ? VERDICT_TOO_OLD : VERDICT_RETRY;
}

static Verdict judge_refusal(long status, const char *text, Answer *answer)
{
    const char *outside = g_strrstr(text, "outside of ingestion window");
    if (outside)
        return judge_time(outside, answer);
    if (names_a_size_limit(text))
        return VERDICT_TOO_LARGE;
    /* /ingest answers 422 in a storage outage too. Only the text holds the code of the cause. */
    if (status == 422)
        return strstr(text, "invalid_argument") || strstr(text, "parsing IngestInput")
                   ? VERDICT_REFUSED
                   : VERDICT_RETRY;
    /* This is how Go and nginx answer plain HTTP, or a missing certificate, on a TLS port. */
    if (!answer->from_pyroscope && (strstr(text, "HTTPS") || strstr(text, "SSL")))
        return VERDICT_RETRY;
    return VERDICT_REFUSED;
}

static Verdict judge(long status, const char *text, Answer *answer)
{
    if (status / 100 == 2)
        return is_web_page(text) ? VERDICT_RETRY : VERDICT_STORED;
    if (status == 413)
        return VERDICT_TOO_LARGE;
    if (status == 400 || status == 422)
        return judge_refusal(status, text, answer);
    return VERDICT_RETRY;
}

static const char *hint(long status, Verdict verdict)
{
    if (verdict == VERDICT_TOO_NEW)
        return " (too new: this host's clock is ahead of the server's)";
    if (verdict == VERDICT_TOO_OLD)
        return " (too old: max-age is above the server's limit, or this host's clock is behind)";
    if (status / 100 == 2)
        return " (a web page answered, not Pyroscope: check the URL and the proxy)";
    if (status / 100 == 3)
        return " (redirects are not followed: set the URL to the target)";
    if (status == 401 || status == 403)
        return " (check the credentials and the tenant)";
    if (status == 404 || status == 405)
        return " (check the URL's path and the endpoint)";
    return status == 407 ? " (check the proxy's credentials)" : "";
}

Answer answer_from_reply(long status, const char *body, const char *const *secrets)
{
    g_autofree char *message = pyroscope_message(body);
    g_autoptr(GString) text = g_string_new(message ?: body);
    Answer answer = {.from_pyroscope = message};
    answer.verdict = judge(status, text->str, &answer);

    for (; *secrets; secrets++)
        if (**secrets)
            g_string_replace(text, *secrets, "***", 0);
    g_autofree char *what = g_strdup_printf("HTTP %ld%s", status, hint(status, answer.verdict));
    set_message(&answer, what, g_strstrip(g_strdelimit(text->str, "\r\n\t", ' ')));
    return answer;
}

Answer answer_from_failure(const char *stage, const char *cause)
{
    Answer answer = {.verdict = VERDICT_RETRY};
    set_message(&answer, stage, cause);
    return answer;
}
