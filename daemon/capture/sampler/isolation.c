#include "capture/sampler/isolation.h"

#include "base/file.h"
#include "targets/cgroups.h"

#define CPU_FOLDER "/sys/devices/system/cpu"
#define MAX_LIST_BYTES (CPU_SET_LIMIT * sizeof("8191"))

/* For none, a kernel may have no such file, an empty line or "(null)". */
static void add_listed(CpuSet *set, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *list = file_read(path, MAX_LIST_BYTES, NULL, NULL);
    cpu_set_add_list(set, list ?: "");
}

CpuSet isolated_cpus(void)
{
    CpuSet isolated = {0}, offline = {0};
    add_listed(&isolated, CPU_FOLDER, "isolated");
    add_listed(&isolated, CPU_FOLDER, "nohz_full");
    Hierarchy cgroups = unified_hierarchy();
    if (*cgroups.mount)
        add_listed(&isolated, cgroups.mount, "cpuset.cpus.isolated");

    add_listed(&offline, CPU_FOLDER, "offline");
    for (size_t i = 0; i < G_N_ELEMENTS(isolated.words); i++)
        isolated.words[i] &= ~offline.words[i];
    return isolated;
}
