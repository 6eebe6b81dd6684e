#include "targets/cgroups.h"

#include <glib.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Without systemd, runtimes still give each container a place under this controller. */
static const char *const V1_CHOICES[] = {"name=systemd", "pids"};

static Hierarchy find_mount(unsigned number, const char *type, const char *option)
{
    Hierarchy found = {.number = number};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char line[4096];
    for (struct mntent entry;
         mounts && !*found.mount && getmntent_r(mounts, &entry, line, sizeof(line));)
        if (g_str_equal(entry.mnt_type, type) && (!option || hasmntopt(&entry, option)))
            g_strlcpy(found.mount, entry.mnt_dir, sizeof(found.mount));
    if (mounts)
        endmntent(mounts);
    return found;
}

Hierarchy unified_hierarchy(void)
{
    return find_mount(0, "cgroup2", NULL);
}

Hierarchy naming_hierarchy(const char *watched)
{
    Hierarchy unified = unified_hierarchy();
    g_autofree char *own = NULL;
    if (watched || !g_file_get_contents("/proc/self/cgroup", &own, NULL, NULL))
        return unified;

    for (size_t i = 0; i < G_N_ELEMENTS(V1_CHOICES); i++) {
        /* NUMBER:CONTROLLERS:PATH. Where we are at the root, nobody may be managing it. */
        g_autofree char *pattern = g_strdup_printf("^(\\d+):(?:.*,)?%s(?:,[^:]*)?:/%s",
                                                   V1_CHOICES[i], *unified.mount ? "." : "");
        g_autoptr(GRegex) line = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(line, own, 0, &match)) {
            g_autofree char *number = g_match_info_fetch(match, 1);
            return find_mount(g_ascii_strtoull(number, NULL, 10), "cgroup", V1_CHOICES[i]);
        }
    }
    return unified;
}
