/* What is kept of pods, and how rules read it. tests/e2e/test_kubernetes.py has the watch. */
#include "base/json.h"
#include "base/units.h"
#include "config/config.h"
#include "config/file.h"
#include "targets/pod_table.h"

#define LIMIT (16 * MIB)

/* Single quotes stand for double ones. */
static Pod *pod_with(const char *uid, const char *metadata, char *const *keys)
{
    g_autofree char *text = g_strdelimit(
        g_strdup_printf("{'metadata': {'uid': '%s', 'namespace': 'n', 'name': 'p', %s}}", uid,
                        metadata),
        "'", '"');
    json_auto_t *object = json_loads(text, 0, NULL);
    g_assert_nonnull(object);
    return pod_new(object, keys);
}

static void test_workloads(void)
{
    const char *cases[][4] = {
        {"ReplicaSet", "web-api-7d9f", "web-api", "Deployment"},
        {"ReplicaSet", "web-5c6b", "web", "Rollout"},
        {"ReplicaSet", "web-api", "web-api", "ReplicaSet"},
        {"Job", "report-29000000", "report", "CronJob"},
        {"Job", "backup-20260131", "backup-20260131", "Job"},
        {"Job", "backup-1767225600", "backup-1767225600", "Job"},
        {"Job", "migrate", "migrate", "Job"},
        {"StatefulSet", "db-29000000", "db-29000000", "StatefulSet"},
        {"Node", "worker", NULL, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *metadata = g_strdup_printf(
            "'labels': {'pod-template-hash': '7d9f', 'rollouts-pod-template-hash': '5c6b'},"
            "'ownerReferences': [{'kind': 'ConfigMap', 'name': 'no'},"
            "{'kind': '%s', 'name': '%s', 'controller': true}]",
            cases[i][0], cases[i][1]);
        g_autoptr(Pod) pod = pod_with("1", metadata, NULL);
        g_assert_cmpstr(pod->workload, ==, cases[i][2]);
        g_assert_cmpstr(pod->workload_kind, ==, cases[i][3]);
    }
}

static void test_a_mirror_pod_stands_only_for_the_static_pod_of_its_name(void)
{
    g_autoptr(Pod) mirror =
        pod_with("1", "'annotations': {'kubernetes.io/config.mirror': '2'}", NULL);
    g_assert_cmpstr(mirror->key, ==, "n/p");
}

static Config *read_rule(const char *lines, GError **error)
{
    g_autofree char *text = g_strconcat("[rule r]\n", lines, NULL);
    Config *config = config_new();
    config_read_text(config, "x.conf", text, strlen(text), error);
    return config;
}

static void test_rules_read_labels_and_annotations(void)
{
    const char *cases[][2] = {
        {"pod-label = app=web\nname = x", "x"},
        {"pod_label: app=api, app=w*\nname = x", "x"},
        {"pod-label = app=web tier=front\nname = x", "x"},
        {"pod-label = app=web\npod-label = tier=back\nname = x", NULL},
        {"pod-label = App=web\nname = x", NULL},
        {"pod-label = ap=*\nname = x", NULL},
        {"pod-label = a.io/Team_x=*\nname = x", NULL},
        {"pod-annotation = \"a.io/Team_x=a b=c\"\nname = x", "x"},
        {"name = {pod-label:app}/{ Pod_Annotation: a.io/Team_x }", "web/a b=c"},
        {"name = x{pod-label:empty}", NULL},
        {"name = x{pod-annotation:app}", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Config) config = read_rule(cases[i][0], &error);
        g_assert_no_error(error);
        g_auto(GStrv) keys = targets_options_keys(&config->targets);
        g_autoptr(Pod) pod = pod_with("1",
                                      "'labels': {'app': 'web', 'tier': 'front', 'empty': ''},"
                                      "'annotations': {'a.io/Team_x': 'a b=c'}",
                                      keys);
        Facts facts = {
            .pairs = {[FACT_POD_LABEL] = pod->labels, [FACT_POD_ANNOTATION] = pod->annotations}};
        const Rule *rule = config->targets.rules->pdata[0];
        g_autofree char *name =
            selector_match_all(&rule->match, &facts) ? template_expand(rule->name, &facts) : NULL;
        g_assert_cmpstr(name, ==, cases[i][1]);
    }
}

static void test_mistyped_rules_are_refused(void)
{
    const char *cases[][2] = {
        {"pod-label = app", "KEY=GLOB"},
        {"pod-label = app = web", "KEY=GLOB"},
        {"pod-label = app: web", "KEY=GLOB"},
        {"pod-label = app!=web", "KEY=GLOB"},
        {"[targets]\nexclude-pod-label = app==web", "KEY=GLOB"},
        {"name = {pod-label}", "{pod-label:KEY}"},
        {"name = {pod:x}", "not a variable"},
        {"[kubernetes]\nnode-name = $(NODE_NAME)", "not a node's name"},
        {"[kubernetes]\napi-url = http://10.0.0.1", "https://HOST"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        config_free(read_rule(cases[i][0], &error));
        g_assert_nonnull(error);
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static bool put(PodTable *table, unsigned number, bool is_deleted)
{
    char uid[16];
    g_snprintf(uid, sizeof(uid), "%u", number);
    g_autoptr(Pod) pod = pod_with(uid, "'labels': {}", NULL);
    return pod_table_put(table, pod, is_deleted);
}

static bool has(PodTable *table, const char *uid)
{
    g_autoptr(Pod) pod = pod_table_find(table, uid);
    return pod;
}

static void test_departed_pods_stay_for_a_while(void)
{
    PodTable *table = pod_table_new();
    put(table, 1, false);
    put(table, 2, false);
    pod_table_depart_all(table);
    put(table, 1, false);
    g_assert_cmpuint(pod_table_living(table), ==, 1);
    g_assert_true(has(table, "2"));

    size_t full_bytes = 0;
    for (unsigned number = 10000; number < 20000; number++) {
        g_assert_true(put(table, number, false) && put(table, number, true));
        full_bytes = number == 15000 ? pod_table_bytes(table) : full_bytes;
    }
    g_assert_cmpuint(pod_table_bytes(table), ==, full_bytes);
    g_assert_true(has(table, "1") && has(table, "18000") && !has(table, "2"));
    pod_table_free(table);
    g_assert_cmpuint(memory_leased(ACCOUNT_PATHS), ==, 0);
}

static void test_a_full_table_gives_up_the_departed_and_recovers(void)
{
    PodTable *table = pod_table_new();
    put(table, 1, true);
    unsigned number = 100000;
    while (put(table, number, false))
        number++;
    g_assert_cmpuint(pod_table_bytes(table), <, LIMIT);
    g_assert_true(has(table, "100000") && !has(table, "1"));
    put(table, 100000, true);
    g_assert_true(put(table, number, false));
    pod_table_free(table);
}

static void test_json_that_would_not_fit_is_refused(void)
{
    g_autoptr(GString) text = g_string_new("[");
    while (text->len < MIB)
        g_string_append(text, "{},");
    g_string_append(text, "{}]");
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    g_assert_null(json_load_leased(text->str, &work, 0, NULL));
    g_string_erase(text, 1, (gssize)(text->len / 3 - 5000) * 3);
    json_auto_t *tree = json_load_leased(text->str, &work, 0, NULL);
    g_assert_nonnull(tree);
    g_assert_cmpuint(work.bytes, >, MIB);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_assert_true(memory_set_limit(LIMIT, 0, NULL));
    g_test_add_func("/pods/workloads", test_workloads);
    g_test_add_func("/pods/static", test_a_mirror_pod_stands_only_for_the_static_pod_of_its_name);
    g_test_add_func("/pods/rules", test_rules_read_labels_and_annotations);
    g_test_add_func("/pods/mistyped", test_mistyped_rules_are_refused);
    g_test_add_func("/pods/departed", test_departed_pods_stay_for_a_while);
    g_test_add_func("/pods/full", test_a_full_table_gives_up_the_departed_and_recovers);
    g_test_add_func("/pods/json", test_json_that_would_not_fit_is_refused);
    return g_test_run();
}
