/* What the daemon answers when the sampler asks whether to profile something. The functions below
 * take the sampler's place; tests/e2e/test_targets.py has the real one ask again. */
#include "base/units.h"
#include "capture/intake/services.h"

#define CGROUP 7
#define EXECUTABLE 1234

static GAsyncQueue *answers; /* each a verdict plus one */

void sampler_set_selection(G_GNUC_UNUSED Sampler *sampler, G_GNUC_UNUSED enum selection selection)
{
}

void sampler_set_verdict(G_GNUC_UNUSED Sampler *sampler,
                         G_GNUC_UNUSED const struct verdict_key *key, uint32_t verdict)
{
    g_async_queue_push(answers, GUINT_TO_POINTER(verdict + 1));
}

static uint32_t ask(Services *services)
{
    services_judge(services,
                   &(struct verdict_message){.head.id = EXECUTABLE, .key = {CGROUP, EXECUTABLE}});
    return GPOINTER_TO_UINT(g_async_queue_pop(answers)) - 1;
}

static void test_no_verdict_on_an_unknown_path(void)
{
    Dictionary *paths = dictionary_new(ACCOUNT_PATHS, KIB);
    Services *services = services_new(NULL, paths);
    g_autoptr(Targets) targets = targets_new(&(TargetsOptions){
        .include.globs[FACT_UNIT] = (char *[]){"web", NULL},
        .exclude.globs[FACT_EXECUTABLE] = (char *[]){"gpg", NULL},
    });
    services_configure(services, targets);

    g_assert_cmpuint(ask(services), ==, VERDICT_PENDING);
    dictionary_put(paths, CGROUP, "/web.service", 0);
    g_assert_cmpuint(ask(services), ==, VERDICT_PENDING);
    dictionary_put(paths, EXECUTABLE, "/bin/nginx", 0);
    g_assert_cmpuint(ask(services), ==, 0);
    services_free(services);
    dictionary_free(paths);
}

static void test_no_stack_of_what_may_have_opted_out(void)
{
    ApiOptions api = {.node = "n"};
    g_autoptr(PodWatch) watch = pod_watch_new(&api, NULL);
    g_autoptr(Containers) containers = containers_new("/nonexistent", watch);
    g_autoptr(Targets) targets = targets_new(&(TargetsOptions){.containers = containers});
    Dictionary *paths = dictionary_new(ACCOUNT_PATHS, KIB);
    Services *services = services_new(NULL, paths);
    services_configure(services, targets);

    g_autoptr(Target) unknown = services_resolve(services, CGROUP, EXECUTABLE);
    dictionary_put(paths, CGROUP, "/web.service", 0);
    g_autoptr(Target) known = services_resolve(services, CGROUP, EXECUTABLE);
    g_assert_true(unknown->hides_stacks && !known->hides_stacks);
    services_free(services);
    dictionary_free(paths);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    answers = g_async_queue_new();
    g_test_add_func("/verdicts/unknown-path", test_no_verdict_on_an_unknown_path);
    g_test_add_func("/verdicts/may-have-opted-out", test_no_stack_of_what_may_have_opted_out);
    return g_test_run();
}
