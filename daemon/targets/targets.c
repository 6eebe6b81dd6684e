#include "targets/targets.h"

#include <string.h>

#include "base/text.h"
#include "targets/program_name.h"

#define MAX_VALUE_CHARACTERS 255
#define KERNEL_SERVICE "kernel"

struct Targets {
    TargetsOptions options;
};

/* The facts about one process, and the storage behind them. */
typedef struct {
    Facts facts;
    Whereabouts where;
    char *outer_unit; /* the one that the system made */
    char *unit;       /* the same, or "OUTER/INNERMOST" */
    char *instance, *program, *service;
    const char *named_by;
} Subject;

static void subject_clear(Subject *subject)
{
    whereabouts_clear(&subject->where);
    g_free(subject->outer_unit);
    g_free(subject->unit);
    g_free(subject->instance);
    g_free(subject->program);
    g_free(subject->service);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

static const char *nonempty(const char *text)
{
    return text && *text ? text : NULL;
}

static bool is_service(const char *unit)
{
    return unit && g_str_has_suffix(unit, ".service") && !strchr(".@", *basename(unit));
}

/* The unit that a cgroup's folder stands for, or NULL. */
static const char *unit_of(const char *folder)
{
    static const char *const types[] = {".service", ".scope", ".socket", ".mount", ".swap", NULL};
    /* systemd puts "_" before a name that could clash with a controller's files. */
    return g_strv_contains(types, strrchr(folder, '.') ?: "") ? folder + (*folder == '_') : NULL;
}

/* The host's unit around a container. Below anything but slices, the name may be the container's
 * own choice. */
static char *unit_around_container(const char *cgroup)
{
    g_auto(GStrv) folders = g_strsplit(cgroup, "/", -1);
    char **folder = folders;
    while (*folder && (!**folder || g_str_has_suffix(*folder, ".slice")))
        folder++;
    return *folder ? g_strdup(unit_of(*folder)) : NULL;
}

/* Whoever runs in a unit may be free to make cgroups of any name below it, as each user is. So a
 * unit within a unit is known only together with the outermost one. */
static void find_units(Subject *subject, const char *cgroup)
{
    g_auto(GStrv) folders = g_strsplit(cgroup, "/", -1);
    const char *outer = NULL, *inner = NULL;
    for (char **folder = folders; *folder; folder++)
        if (unit_of(*folder))
            *(outer ? &inner : &outer) = unit_of(*folder);
    subject->outer_unit = g_strdup(outer);
    subject->unit = inner ? g_strconcat(outer, "/", inner, NULL) : g_strdup(outer);
}

/* "NAME" for NAME.service and NAME@x.service, and "user@1000/NAME" for one of that user's. */
static char *unit_service(const Subject *subject)
{
    const char *unit = basename(subject->unit), *outer = subject->outer_unit;
    int length = (int)((strchr(unit, '@') ?: strrchr(unit, '.')) - unit);
    if (unit == subject->unit)
        return g_strndup(unit, length);
    return g_strdup_printf("%.*s/%.*s", (int)(strrchr(outer, '.') - outer), outer, length, unit);
}

/* Two names have a meaning of their own, which no process may take. Takes `name`. */
static char *unreserved(char *name, const char *source)
{
    if (!g_str_equal(name, KERNEL_SERVICE) && !g_str_equal(name, MARKER_OTHER))
        return name;
    g_autofree char *reserved = name;
    return g_strconcat(source, "/", reserved, NULL);
}

static void name_by_default(Subject *subject, const char *executable)
{
    const Record *container = &subject->where.innermost.record;
    const Pod *pod = subject->where.innermost.pod;
    if (!executable) {
        subject->named_by = "kernel";
        subject->service = g_strdup(KERNEL_SERVICE);
        return;
    }
    if (pod && pod->service) {
        subject->named_by = "annotation";
        subject->service = g_strdup(pod->service);
    } else if (*container->namespace) {
        subject->named_by = "pod";
        subject->service = g_strconcat(container->namespace, "/", container->name, NULL);
    } else if (*container->name) {
        subject->named_by = "container";
        subject->service = g_strdup(container->name);
    } else if (is_service(subject->unit)) {
        subject->named_by = "unit";
        subject->service = unit_service(subject);
    } else {
        subject->named_by = "executable";
        subject->service = g_strdup(subject->program);
    }
    subject->service = unreserved(subject->service, subject->named_by);
}

static void set_container_facts(Facts *facts, const Container *container)
{
    const Pod *pod = container->pod ?: &(Pod){0};
    facts->of[FACT_NAMESPACE] = nonempty(container->record.namespace);
    facts->of[FACT_POD] = nonempty(container->record.pod);
    facts->of[FACT_CONTAINER] = nonempty(container->record.name);
    facts->of[FACT_IMAGE] = nonempty(container->record.image);
    facts->of[FACT_WORKLOAD] = pod->workload;
    facts->of[FACT_WORKLOAD_KIND] = pod->workload_kind;
    facts->pairs[FACT_POD_LABEL] = pod->labels;
    facts->pairs[FACT_POD_ANNOTATION] = pod->annotations;
}

static void describe(Subject *subject, Containers *containers, const char *cgroup,
                     const char *executable, int64_t deadline_ns)
{
    /* The units inside a container are not the host's. */
    if (executable && !containers_find(containers, cgroup, deadline_ns, &subject->where))
        find_units(subject, cgroup);
    else if (*subject->where.user_unit)
        find_units(subject, subject->where.user_unit);
    const char *at = is_service(subject->outer_unit) ? strchr(subject->outer_unit, '@') : NULL;
    if (at)
        subject->instance = g_strndup(at + 1, strrchr(at, '.') - at - 1);
    name_by_default(subject, executable);

    subject->facts = (Facts){.of = {
                                 [FACT_CGROUP] = cgroup,
                                 [FACT_UNIT] = subject->unit,
                                 [FACT_INSTANCE] = nonempty(subject->instance),
                                 [FACT_EXECUTABLE] = nonempty(executable),
                                 [FACT_SERVICE] = subject->service,
                             }};
    set_container_facts(&subject->facts, &subject->where.innermost);
}

static char *label_value(const char *text)
{
    char *value = text_printable(text);
    if (g_utf8_strlen(value, -1) > MAX_VALUE_CHARACTERS)
        *g_utf8_offset_to_pointer(value, MAX_VALUE_CHARACTERS) = '\0';
    return value;
}

/* Keeps the labels sorted. The first value of a key stays. */
static void add_label(Target *target, const char *key, const char *value)
{
    size_t count = target->label_count, place = 0;
    while (place < count && strcmp(target->labels[place].key, key) < 0)
        place++;
    if (!value || (place < count && g_str_equal(target->labels[place].key, key)))
        return;

    target->labels = g_renew(Label, target->labels, ++target->label_count);
    memmove(target->labels + place + 1, target->labels + place, (count - place) * sizeof(Label));
    target->labels[place] = (Label){g_strdup(key), label_value(value)};
}

static void add_templates(Target *target, GHashTable *templates, const Facts *facts)
{
    GHashTableIter labels;
    g_hash_table_iter_init(&labels, templates);
    for (void *key, *template; g_hash_table_iter_next(&labels, &key, &template);) {
        g_autofree char *value = template_expand(template, facts);
        add_label(target, key, value);
    }
}

static void apply_rule(Target *target, const Rule *rule, const Facts *facts)
{
    if (!selector_match_all(&rule->match, facts))
        return;
    add_templates(target, rule->labels, facts);

    g_autofree char *name =
        rule->name && !target->service ? template_expand(rule->name, facts) : NULL;
    if (name) {
        target->service = label_value(name);
        /* A variable's value may be anyone's choice. */
        if (strchr(rule->name, '{') && !g_str_equal(name, facts->of[FACT_SERVICE]))
            target->service = unreserved(target->service, "rule");
        target->rule = g_strconcat("rule ", rule->title, NULL);
    }
}

static void add_default_labels(Target *target, const Facts *facts)
{
    /* A scope's name holds a serial number, so each would be a new series. */
    if (is_service(facts->of[FACT_UNIT]))
        add_label(target, LABEL_UNIT, facts->of[FACT_UNIT]);
    add_label(target, "namespace", facts->of[FACT_NAMESPACE]);
    add_label(target, "pod", facts->of[FACT_POD]);
    add_label(target, "container", facts->of[FACT_CONTAINER]);
    add_label(target, "workload", facts->of[FACT_WORKLOAD]);
    add_label(target, "workload_kind", facts->of[FACT_WORKLOAD_KIND]);
}

/* What includes or excludes a container does so for those inside it. */
static Fact match_at_any_depth(const Selector *selector, const Subject *subject)
{
    Fact fact = selector_match_any(selector, &subject->facts);
    const GArray *around = subject->where.outer;
    for (guint i = 0; fact == FACT_COUNT && around && i < around->len; i++) {
        g_auto(Subject) outer = {.where.innermost = g_array_index(around, Container, i)};
        pod_ref(outer.where.innermost.pod);
        name_by_default(&outer, "");
        outer.facts.of[FACT_SERVICE] = outer.service;
        set_container_facts(&outer.facts, &outer.where.innermost);
        fact = selector_match_any(selector, &outer.facts);
    }
    return fact;
}

/* Why the process is left out, or NULL. */
static char *exclusion(const TargetsOptions *options, const Subject *subject)
{
    if (subject->where.opts_out)
        return g_strdup(POD_SWITCH);
    Fact fact = match_at_any_depth(&options->exclude, subject);
    if (fact != FACT_COUNT)
        return g_strconcat("exclude-", FACT_NAMES[fact], NULL);
    if (!selector_is_empty(&options->include) &&
        match_at_any_depth(&options->include, subject) == FACT_COUNT)
        return g_strdup("not included");
    return NULL;
}

static Target *name_and_label(const TargetsOptions *options, const Subject *subject)
{
    Target *target = g_new0(Target, 1);
    for (unsigned i = 0; options->rules && i < options->rules->len; i++)
        apply_rule(target, options->rules->pdata[i], &subject->facts);
    if (!target->service) {
        target->service = label_value(subject->service);
        target->rule = g_strdup(subject->named_by);
    }
    add_default_labels(target, &subject->facts);
    if (options->labels)
        add_templates(target, options->labels, &subject->facts);
    return target;
}

static char *unlabelled_unit(const Target *target, const Subject *subject)
{
    for (size_t i = 0; i < target->label_count; i++)
        if (g_str_equal(target->labels[i].key, LABEL_UNIT))
            return NULL;
    g_autofree char *unit =
        g_strdup(subject->unit) ?: unit_around_container(subject->facts.of[FACT_CGROUP]);
    return unit ? label_value(unit) : NULL;
}

Target *targets_other(Targets *targets)
{
    Subject subject = {
        .facts.of =
            {[FACT_CGROUP] = "/", [FACT_EXECUTABLE] = MARKER_OTHER, [FACT_SERVICE] = MARKER_OTHER},
        .service = MARKER_OTHER};
    return name_and_label(&targets->options, &subject);
}

char *targets_program_name(const Targets *targets, const char *executable, const char *started_as)
{
    if (!executable)
        return g_strdup(KERNEL_SERVICE);
    return program_name(containers_root(targets->options.containers), executable, started_as);
}

Target *targets_resolve(Targets *targets, const char *cgroup, const char *executable,
                        const char *started_as, int64_t deadline_ns)
{
    const TargetsOptions *options = &targets->options;
    g_auto(Subject) subject = {0};
    subject.program = targets_program_name(targets, executable, started_as);
    describe(&subject, options->containers, cgroup, executable, deadline_ns);
    Target *target = name_and_label(options, &subject);
    target->process = g_steal_pointer(&subject.program);
    target->unit = executable ? unlabelled_unit(target, &subject) : NULL;

    char *reason = exclusion(options, &subject);
    if (reason) {
        target->excluded = true;
        g_free(target->rule);
        target->rule = reason;
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        Selector chosen = {.globs[FACT_SERVICE] = options->kind_services[kind]};
        target->bars[kind] =
            !selector_match_all(&chosen, &(Facts){.of[FACT_SERVICE] = target->service});
    }
    return target;
}

void target_free(Target *target)
{
    if (!target)
        return;
    for (size_t i = 0; i < target->label_count; i++) {
        g_free((char *)target->labels[i].key);
        g_free((char *)target->labels[i].value);
    }
    g_free(target->labels);
    g_free(target->service);
    g_free(target->process);
    g_free(target->unit);
    g_free(target->rule);
    g_free(target);
}

static bool chooses_kinds(const TargetsOptions *options)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (options->kind_services[kind])
            return true;
    return false;
}

bool targets_are_selective(const Targets *targets)
{
    const TargetsOptions *options = &targets->options;
    return chooses_kinds(options) || !selector_is_empty(&options->include) ||
           !selector_is_empty(&options->exclude);
}

bool targets_may_opt_out(const Targets *targets)
{
    return containers_have_pods(targets->options.containers);
}

/* A service's name can come from the executable. */
bool targets_select_by_executable(const Targets *targets)
{
    const TargetsOptions *options = &targets->options;
    return chooses_kinds(options) || options->include.globs[FACT_EXECUTABLE] ||
           options->include.globs[FACT_SERVICE] || options->exclude.globs[FACT_EXECUTABLE] ||
           options->exclude.globs[FACT_SERVICE];
}

static void list_label_keys(G_GNUC_UNUSED void *name, void *template, void *keys)
{
    template_list_keys(template, keys);
}

GStrv targets_options_keys(const TargetsOptions *options)
{
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    selector_list_keys(&options->include, keys);
    selector_list_keys(&options->exclude, keys);
    g_hash_table_foreach(options->labels, list_label_keys, keys);
    for (unsigned i = 0; i < options->rules->len; i++) {
        const Rule *rule = options->rules->pdata[i];
        selector_list_keys(&rule->match, keys);
        template_list_keys(rule->name ?: "", keys);
        g_hash_table_foreach(rule->labels, list_label_keys, keys);
    }
    return g_strv_builder_end(keys);
}

Targets *targets_new(const TargetsOptions *options)
{
    Targets *targets = g_atomic_rc_box_new(Targets);
    targets->options = (TargetsOptions){
        .labels = options->labels ? g_hash_table_ref(options->labels) : NULL,
        .rules = options->rules ? g_ptr_array_ref(options->rules) : NULL,
        .include = selector_copy(&options->include),
        .exclude = selector_copy(&options->exclude),
        .containers =
            options->containers ? containers_ref(options->containers) : containers_new(NULL, NULL),
    };
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        targets->options.kind_services[kind] = g_strdupv(options->kind_services[kind]);
    return targets;
}

Targets *targets_ref(Targets *targets)
{
    return g_atomic_rc_box_acquire(targets);
}

void targets_options_clear(TargetsOptions *options)
{
    g_clear_pointer(&options->labels, g_hash_table_unref);
    g_clear_pointer(&options->rules, g_ptr_array_unref);
    selector_clear(&options->include);
    selector_clear(&options->exclude);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        g_clear_pointer(&options->kind_services[kind], g_strfreev);
    g_clear_pointer(&options->containers, containers_unref);
}

static void targets_clear(void *targets)
{
    targets_options_clear(&((Targets *)targets)->options);
}

void targets_unref(Targets *targets)
{
    if (targets)
        g_atomic_rc_box_release_full(targets, targets_clear);
}
