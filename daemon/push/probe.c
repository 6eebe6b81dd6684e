/* Tries the server with a request that holds no profile. */
#include "base/error.h"
#include "push/client.h"
#include "push/pusher.h"

static void keep_answer(G_GNUC_UNUSED size_t index, const Answer *answer, void *kept)
{
    *(Answer *)kept = *answer;
}

bool push_probe(const PushOptions *options, GError **error)
{
    if (!push_options_check(options, error))
        return false;
    if (!options->url)
        return fail_as(error, ERROR_USAGE, "no server's URL is set");

    g_autoptr(Client) client = client_new(options, NULL);
    g_autoptr(Request) request = request_new_empty(options);
    Answer answer = {.verdict = VERDICT_RETRY};
    client_send(client, &request, 1, keep_answer, &answer);
    /* Push refuses a request without a profile, which shows that it got there. */
    return answer.verdict == VERDICT_STORED ||
           (answer.verdict == VERDICT_REFUSED && answer.from_pyroscope) ||
           fail(error, "cannot push to %s: %s", options->url, answer.message);
}
