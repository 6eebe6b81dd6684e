/* What arm64_snapshot.c writes, ahead of its stack. */
#pragma once

#define SNAPSHOT_CALLERS 5

typedef struct {
    unsigned long pc, sp, fp, stack_end;
    unsigned long callers[SNAPSHOT_CALLERS]; /* innermost first */
} Snapshot;
