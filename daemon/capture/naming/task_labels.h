/* The labels `pid` and `tid` of a capture: "1234" for the first task with that id, and "1234#2" for
 * the next. Not thread-safe. */
#pragma once

#include "profile/profile.h"
#include "profile/table.h"

#define TASK_LABEL_BYTES 24

typedef struct {
    Table lives;
} TaskLabels;

TaskLabels task_labels_make(void);
void task_labels_clear(TaskLabels *labels);

/* Returns `label`, filled. */
const char *task_labels_name(TaskLabels *labels, uint32_t id, uint32_t life, char *label);
/* Forgets the tasks that the profile no longer has. */
void task_labels_keep(TaskLabels *labels, const Profile *profile);
size_t task_labels_bytes(const TaskLabels *labels);
