#include "capture/sampler/isolation.h"

#include <pthread.h>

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

/* Found once: a host with many containers has thousands of mounts, and each epoch's end asks. */
static Hierarchy cgroups;

static void find_cgroups(void)
{
    cgroups = unified_hierarchy();
}

CpuSet isolated_cpus(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_cgroups);
    CpuSet isolated = {0}, offline = {0};
    add_listed(&isolated, CPU_FOLDER, "isolated");
    add_listed(&isolated, CPU_FOLDER, "nohz_full");
    if (*cgroups.mount)
        add_listed(&isolated, cgroups.mount, "cpuset.cpus.isolated");
    if (cpu_set_is_empty(&isolated))
        return isolated;

    add_listed(&offline, CPU_FOLDER, "offline");
    for (size_t i = 0; i < G_N_ELEMENTS(isolated.words); i++)
        isolated.words[i] &= ~offline.words[i];
    return isolated;
}
