/* What the rules in force make of each running program: a row for each cgroup and program. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "control/routes.h"
#include "control/running_program.h"
#include "targets/cgroups.h"

static int compare_programs(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    const RunningProgram *x = a, *y = b;
    return strcmp(x->executable, y->executable) ?: strcmp(x->started_as.text, y->started_as.text);
}

/* How many processes of the cgroup run each RunningProgram. */
static GTree *count_programs(const Targets *targets, ProgramReader *reader, const char *folder)
{
    GTree *counts = g_tree_new_full(compare_programs, NULL, g_free, NULL);
    g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return counts;

    g_auto(GStrv) pids = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **pid = pids; *pid; pid++) {
        RunningProgram *program = program_reader_read(reader, (int)strtol(*pid, NULL, 10));
        if (!program)
            continue;
        /* A name that makes no difference gets no row of its own. */
        g_autofree char *name =
            targets_program_name(targets, program->executable, program->started_as.text);
        if (g_str_equal(name, basename(program->executable)))
            *program->started_as.text = '\0';
        g_tree_insert(counts, program,
                      GUINT_TO_POINTER(GPOINTER_TO_UINT(g_tree_lookup(counts, program)) + 1));
    }
    return counts;
}

static json_t *describe_target(Targets *targets, const char *cgroup, const RunningProgram *program,
                               unsigned processes, int64_t deadline_ns)
{
    g_autoptr(Target) target = targets_resolve(targets, cgroup, program->executable,
                                               program->started_as.text, deadline_ns);
    json_t *labels = json_object();
    for (size_t i = 0; i < target->label_count; i++)
        json_object_set_new(labels, target->labels[i].key, json_text(target->labels[i].value));
    return json_pack("{so so si so so so sb}", "cgroup", json_text(cgroup), "executable",
                     json_text(program->executable), "processes", (int)processes, "service",
                     json_text(target->service), "labels", labels, "rule", json_text(target->rule),
                     "excluded", target->excluded);
}

/* Written a row at a time, and without recursion: a delegated cgroup's user chooses its depth. */
static void write_targets(FILE *out, Targets *targets, const char *mount, const char *top)
{
    const char *separator = "";
    int64_t deadline_ns = monotonic_ns() + CONTAINER_GRACE_NS;
    ProgramReader *reader = program_reader_new();
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(waiting, g_strdup(top));
    while (waiting->len && !ferror(out)) {
        g_autofree char *cgroup = g_ptr_array_steal_index(waiting, waiting->len - 1);
        g_autofree char *folder = g_build_filename(mount, cgroup, NULL);

        g_autoptr(GTree) counts = count_programs(targets, reader, folder);
        for (GTreeNode *node = g_tree_node_first(counts); node; node = g_tree_node_next(node)) {
            json_auto_t *row =
                describe_target(targets, cgroup, g_tree_node_key(node),
                                GPOINTER_TO_UINT(g_tree_node_value(node)), deadline_ns);
            fputs(separator, out);
            json_dumpf(row, out, JSON_COMPACT);
            separator = ",";
        }

        g_auto(GStrv) names = folder_list(folder, "*", NULL);
        for (unsigned i = names ? g_strv_length(names) : 0; i-- > 0;) {
            g_autofree char *child = g_build_filename(folder, names[i], NULL);
            if (g_file_test(child, G_FILE_TEST_IS_DIR))
                g_ptr_array_add(waiting, g_build_filename(cgroup, names[i], NULL));
        }
    }
    program_reader_free(reader);
}

static bool answer_targets(Request *request, void *context, GError **error)
{
    const Backend *backend = context;
    Hierarchy hierarchy = naming_hierarchy(backend->options->cgroup);
    const char *mount = hierarchy.mount;
    if (!*mount)
        return fail_as(error, ERROR_NOT_FOUND, NO_CGROUPS);
    g_autofree char *folder = realpath(backend->options->cgroup ?: mount, NULL);
    if (!folder || !g_str_has_prefix(folder, mount))
        return fail_as(error, ERROR_NOT_FOUND, "the cgroup %s is not under %s.",
                       backend->options->cgroup ?: "/", mount);

    g_autofree char *top = g_build_filename("/", folder + strlen(mount), NULL);
    /* A container's own mount has only its part of the tree. */
    g_autofree char *hosts = g_build_filename(backend->options->host_root ?: "/", mount, NULL);
    if (!backend->options->cgroup && g_file_test(hosts, G_FILE_TEST_IS_DIR))
        mount = hosts;
    g_autoptr(Targets) targets = capture_targets(backend->sources.capture);
    fputs("{\"targets\":[", request->out);
    write_targets(request->out, targets, mount, top);
    fputs("]}\n", request->out);
    return true;
}

const Route TARGETS_ROUTE = {"/v1/targets", HTTP_JSON, "", answer_targets};
