/* A set of CPUs by number, as large as Linux allows. All zero is the empty set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CPU_SET_LIMIT 8192

typedef struct {
    uint64_t words[CPU_SET_LIMIT / 64];
} CpuSet;

/* A number past the limit is in no set. */
void cpu_set_add(CpuSet *set, uint64_t cpu);
bool cpu_set_has(const CpuSet *set, uint64_t cpu);
bool cpu_set_is_empty(const CpuSet *set);
void cpu_set_merge(CpuSet *into, const CpuSet *from);

/* Adds a list as the kernel writes them, "1,4-7", up to the first thing that is none of it. */
void cpu_set_add_list(CpuSet *set, const char *list);
/* Such a list, or NULL for the empty set. */
char *cpu_set_list(const CpuSet *set);
