#include "profile/kinds.h"

#include <string.h>

const Column CAPTURE_COLUMNS[CAPTURE_COLUMN_COUNT] = {
    [COLUMN_SAMPLES] = {"samples", "count", false},
    [COLUMN_CPU] = {"cpu", "nanoseconds", false},
    [COLUMN_WAITS] = {"waits", "count", false},
    [COLUMN_OFFCPU] = {"offcpu", "nanoseconds", false},
    [COLUMN_LONGEST] = {"longest_wait", "nanoseconds", true},
    [COLUMN_RESIDENT_SAMPLES] = {"resident_samples", "count", false},
    [COLUMN_RESIDENT] = {"resident", "bytes", false},
    [COLUMN_FAULTED_SAMPLES] = {"faulted_samples", "count", false},
    [COLUMN_FAULTED] = {"faulted", "bytes", false},
    [COLUMN_IN_USE_OBJECTS] = {"inuse_objects", "count", false},
    [COLUMN_IN_USE_SPACE] = {"inuse_space", "bytes", false},
    [COLUMN_ALLOC_OBJECTS] = {"alloc_objects", "count", false},
    [COLUMN_ALLOC_SPACE] = {"alloc_space", "bytes", false},
    [COLUMN_SPANS] = {"spans", "count", false},
    [COLUMN_TIME] = {"time", "nanoseconds", false},
    [COLUMN_CALLS] = {"calls", "count", false},
    [COLUMN_CALL_TIME] = {"call_time", "nanoseconds", false},
    [COLUMN_LONGEST_CALL] = {"longest_call", "nanoseconds", true},
};

#define FIRST_TOUCH "A page belongs to whoever touched it first, whatever it holds later."
#define ONLY_PROBED                                                                                \
    "Lengths leave out the probes' cost, to within microseconds. Inlined calls are not seen."

const Kind KINDS[KIND_COUNT] = {
    [KIND_CPU] = {NULL, "CPU", "sample", &CAPTURE_COLUMNS[COLUMN_SAMPLES], 2, "process_cpu",
                  "CORES", "cores", .is_ticks = true,
                  .when_empty = "nothing ran. --off-cpu shows where threads wait"},
    [KIND_OFF_CPU] = {"off-cpu", "Off-CPU time", "wait", &CAPTURE_COLUMNS[COLUMN_WAITS], 3,
                      "offcpu", "THREADS", "threads waiting, on average", .setting = "off-cpu",
                      .table = TABLE_OF_WAITS},
    [KIND_RESIDENT] = {"memory", "Memory still resident", "sample",
                       &CAPTURE_COLUMNS[COLUMN_RESIDENT_SAMPLES], 2, .table = TABLE_OF_CALLERS,
                       .note = FIRST_TOUCH " This has only what was touched during the capture, "
                                           "and --type faulted also what was given back.",
                       .when_empty = "no memory that was touched during the capture has stayed"},
    [KIND_FAULTED] = {"memory", "Memory faulted in", "sample",
                      &CAPTURE_COLUMNS[COLUMN_FAULTED_SAMPLES], 2, "memory", "MiB/s",
                      "MiB a second", .pushed_type = &CAPTURE_COLUMNS[COLUMN_ALLOC_SPACE],
                      .setting = "memory-growth", .table = TABLE_OF_CALLERS,
                      .note = FIRST_TOUCH " Some may have been given back since."},
    [KIND_IN_USE] = {"alloc", "Blocks still in use", "object",
                     &CAPTURE_COLUMNS[COLUMN_IN_USE_OBJECTS], 2, .has_probes = true,
                     .table = TABLE_OF_CALLERS,
                     .note = "This has only what was allocated during the capture, and --type "
                             "alloc_space also what was freed.",
                     .when_empty = "no block that was allocated during the capture has stayed"},
    [KIND_ALLOCATED] = {"alloc", "Blocks allocated", "object",
                        &CAPTURE_COLUMNS[COLUMN_ALLOC_OBJECTS], 2, .has_probes = true,
                        .table = TABLE_OF_CALLERS},
    [KIND_SELF_TIME] = {"time", "Time in calls", "call", &CAPTURE_COLUMNS[COLUMN_SPANS], 2,
                        .has_probes = true, .table = TABLE_OF_SPANS, .note = ONLY_PROBED,
                        .when_empty = "no call was seen to return"},
    [KIND_CALLS] = {"time", "Lengths of calls", "call", &CAPTURE_COLUMNS[COLUMN_CALLS], 3,
                    .has_probes = true, .note = ONLY_PROBED " One inside another counts in both."},
};

enum kind kind_with_type(const char *type)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        for (size_t i = 0; i < KINDS[kind].column_count; i++)
            if (strcmp(KINDS[kind].columns[i].type, type) == 0)
                return kind;
    return KIND_COUNT;
}
