/* A thread for the capture's chores. It ends an epoch when one is crowded or has lasted longer than
 * a window, and has unused files closed half a window after each. Thread-safe. */
#pragma once

#include <stdint.h>

typedef struct Keeper Keeper;

typedef struct {
    void (*end_epoch)(void *context);
    void (*close_files)(void *context);
    void *context;
} Chores;

Keeper *keeper_new(const Chores *chores);
/* No chore runs after this. */
void keeper_stop(Keeper *keeper);
void keeper_free(Keeper *keeper);

void keeper_set_interval(Keeper *keeper, int64_t interval_ns);
void keeper_note_crowded(Keeper *keeper);
void keeper_note_epoch_ended(Keeper *keeper);
