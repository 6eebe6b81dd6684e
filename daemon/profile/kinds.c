#include "profile/kinds.h"

#include <string.h>

const Column CAPTURE_COLUMNS[CAPTURE_COLUMN_COUNT] = {
    [COLUMN_SAMPLES] = {"samples", "count", false},
    [COLUMN_CPU] = {"cpu", "nanoseconds", false},
    [COLUMN_WAITS] = {"waits", "count", false},
    [COLUMN_OFFCPU] = {"offcpu", "nanoseconds", false},
    [COLUMN_LONGEST] = {"longest_wait", "nanoseconds", true},
};

const Kind KINDS[KIND_COUNT] = {
    [KIND_CPU] = {NULL, "CPU", "sample", &CAPTURE_COLUMNS[COLUMN_SAMPLES], 2, "process_cpu",
                  "CORES", "cores", .is_ticks = true},
    [KIND_OFF_CPU] = {"off-cpu", "Off-CPU time", "wait", &CAPTURE_COLUMNS[COLUMN_WAITS], 3,
                      "offcpu", "THREADS", "threads waiting, on average", .lists_waits = true},
};

enum kind kind_with_type(const char *type)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        for (size_t i = 0; i < KINDS[kind].column_count; i++)
            if (strcmp(KINDS[kind].columns[i].type, type) == 0)
                return kind;
    return KIND_COUNT;
}
