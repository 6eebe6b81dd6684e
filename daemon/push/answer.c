#include "push/answer.h"

#include <jansson.h>

#include "base/text.h"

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

static Verdict judge_refusal(long status, const char *text, bool from_pyroscope)
{
    if (strstr(text, "outside of ingestion window"))
        return VERDICT_TOO_OLD;
    if (names_a_size_limit(text))
        return VERDICT_TOO_LARGE;
    /* /ingest answers 422 in a storage outage too. Only the text holds the code of the cause. */
    if (status == 422)
        return strstr(text, "invalid_argument") || strstr(text, "parsing IngestInput")
                   ? VERDICT_REFUSED
                   : VERDICT_RETRY;
    /* This is how Go and nginx answer plain HTTP, or a missing certificate, on a TLS port. */
    if (!from_pyroscope && (strstr(text, "HTTPS") || strstr(text, "SSL")))
        return VERDICT_RETRY;
    return VERDICT_REFUSED;
}

static Verdict judge(long status, const char *text, bool from_pyroscope)
{
    if (status / 100 == 2)
        return is_web_page(text) ? VERDICT_RETRY : VERDICT_STORED;
    if (status == 413)
        return VERDICT_TOO_LARGE;
    if (status == 400 || status == 422)
        return judge_refusal(status, text, from_pyroscope);
    return VERDICT_RETRY;
}

static const char *hint(long status)
{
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
    Answer answer = {.verdict = judge(status, text->str, message), .from_pyroscope = message};

    for (; *secrets; secrets++)
        if (**secrets)
            g_string_replace(text, *secrets, "***", 0);
    g_autofree char *what = g_strdup_printf("HTTP %ld%s", status, hint(status));
    set_message(&answer, what, g_strstrip(g_strdelimit(text->str, "\r\n\t", ' ')));
    return answer;
}

Answer answer_from_failure(const char *stage, const char *cause)
{
    Answer answer = {.verdict = VERDICT_RETRY};
    set_message(&answer, stage, cause);
    return answer;
}
