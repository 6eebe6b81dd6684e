#include "profile/cpu_set.h"

#include <glib.h>
#include <string.h>

void cpu_set_add(CpuSet *set, uint64_t cpu)
{
    if (cpu < CPU_SET_LIMIT)
        set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

bool cpu_set_has(const CpuSet *set, uint64_t cpu)
{
    return cpu < CPU_SET_LIMIT && set->words[cpu / 64] >> cpu % 64 & 1;
}

bool cpu_set_is_empty(const CpuSet *set)
{
    static const CpuSet NONE;
    return memcmp(set, &NONE, sizeof(NONE)) == 0;
}

void cpu_set_merge(CpuSet *into, const CpuSet *from)
{
    for (size_t i = 0; i < G_N_ELEMENTS(into->words); i++)
        into->words[i] |= from->words[i];
}

void cpu_set_add_list(CpuSet *set, const char *list)
{
    for (char *end; g_ascii_isdigit(*list); list = end + (*end == ',')) {
        uint64_t first = g_ascii_strtoull(list, &end, 10);
        uint64_t last = *end == '-' ? g_ascii_strtoull(end + 1, &end, 10) : first;
        for (uint64_t cpu = first; cpu <= last && cpu < CPU_SET_LIMIT; cpu++)
            cpu_set_add(set, cpu);
    }
}

char *cpu_set_list(const CpuSet *set)
{
    GString *list = g_string_new(NULL);
    for (unsigned cpu = 0; cpu < CPU_SET_LIMIT; cpu++) {
        if (!cpu_set_has(set, cpu))
            continue;
        if (cpu == 0 || !cpu_set_has(set, cpu - 1))
            g_string_append_printf(list, "%s%u", list->len ? "," : "", cpu);
        else if (!cpu_set_has(set, cpu + 1))
            g_string_append_printf(list, "-%u", cpu);
    }
    return g_string_free(list, list->len == 0);
}
