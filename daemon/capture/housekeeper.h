/* A thread for the capture's chores. It ends an epoch when one is crowded or has lasted longer than
 * a window, and has unused files closed half a window after each. Thread-safe. */
#pragma once

#include <stdint.h>

typedef struct Housekeeper Housekeeper;

typedef struct {
    void (*end_epoch)(void *context);
    void (*close_files)(void *context);
    void *context;
} Chores;

Housekeeper *housekeeper_new(const Chores *chores);
/* No chore runs after this. */
void housekeeper_stop(Housekeeper *housekeeper);
void housekeeper_free(Housekeeper *housekeeper);

void housekeeper_set_interval(Housekeeper *housekeeper, int64_t interval_ns);
void housekeeper_note_crowded(Housekeeper *housekeeper);
void housekeeper_note_epoch_ended(Housekeeper *housekeeper);
