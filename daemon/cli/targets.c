/* smolder targets: each cgroup that has processes, and what the daemon's rules make of them. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/query.h"

static char *format_labels(json_t *labels)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value)
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", key,
                               json_string_value(value));
    return text_printable(text->str);
}

static bool agree_on(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static void print_service(json_t *target)
{
    g_autofree char *service = query_text(target, "service");
    g_autofree char *rule = query_text(target, "rule");
    g_autofree char *labels = format_labels(json_object_get(target, "labels"));
    printf("  %s%s\n    rule     %s\n", service,
           json_is_true(json_object_get(target, "excluded")) ? " (excluded)" : "", rule);
    if (*labels)
        printf("    labels   %s\n", labels);
}

/* What a target has in common with the one before it is said once. */
static void print_target(json_t *target, const json_t *previous)
{
    bool same_cgroup = agree_on(target, previous, "cgroup");
    if (!same_cgroup) {
        g_autofree char *cgroup = query_text(target, "cgroup");
        printf("%s%s\n", previous ? "\n" : "", cgroup);
    }
    if (!same_cgroup || !agree_on(target, previous, "service") ||
        !agree_on(target, previous, "rule") || !agree_on(target, previous, "labels") ||
        !agree_on(target, previous, "excluded"))
        print_service(target);

    g_autofree char *executable = query_text(target, "executable");
    json_int_t processes = json_integer_value(json_object_get(target, "processes"));
    printf("    runs     %s", executable);
    if (processes > 1)
        printf(" (%" JSON_INTEGER_FORMAT " processes)", processes);
    putchar('\n');
}

static void print_targets(json_t *answer)
{
    const json_t *targets = json_object_get(answer, "targets");
    if (json_array_size(targets) == 0)
        puts("No process runs in the cgroups that the daemon watches.");
    for (size_t i = 0; i < json_array_size(targets); i++)
        print_target(json_array_get(targets, i), i ? json_array_get(targets, i - 1) : NULL);
}

int command_targets(int argc, char **argv)
{
    static const Query TARGETS = {"List each cgroup's service name, labels and rule.",
                                  "/v1/targets", print_targets};
    return query_run(&TARGETS, argc, argv);
}
