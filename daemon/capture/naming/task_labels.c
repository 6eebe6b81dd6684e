#include "capture/naming/task_labels.h"

#include <stdio.h>

typedef struct {
    uint32_t id, number; /* the key; the numbers of an id run from 1 without a gap */
    uint32_t life, is_set;
} Task;

TaskLabels task_labels_make(void)
{
    return (TaskLabels){table_make(offsetof(Task, life), sizeof(Task))};
}

void task_labels_clear(TaskLabels *labels)
{
    table_clear(&labels->lives);
}

static Task *find_task(TaskLabels *labels, uint32_t id, uint32_t number)
{
    return table_at(&labels->lives, table_intern(&labels->lives, &(Task){id, number, 0, false}));
}

const char *task_labels_name(TaskLabels *labels, uint32_t id, uint32_t life, char *label)
{
    Task *task = find_task(labels, id, 1);
    while (task->is_set && task->life != life)
        task = find_task(labels, id, task->number + 1);
    task->life = life;
    task->is_set = true;
    g_snprintf(label, TASK_LABEL_BYTES, task->number > 1 ? "%u#%u" : "%u", id, task->number);
    return label;
}

static void keep_tasks(const Sample *sample, void *context)
{
    TaskLabels *old = context, *kept = old + 1;
    for (const Label *scope = sample->scopes; scope < sample->scopes + sample->scope_count;
         scope++) {
        uint32_t id, number = 1;
        if ((!g_str_equal(scope->key, SCOPE_PID) && !g_str_equal(scope->key, SCOPE_TID)) ||
            sscanf(scope->value, "%u#%u", &id, &number) < 1)
            continue;
        for (; number > 0; number--)
            *find_task(kept, id, number) = *find_task(old, id, number);
    }
}

void task_labels_keep(TaskLabels *labels, const Profile *profile)
{
    if (!labels->lives.count)
        return;
    TaskLabels both[] = {*labels, task_labels_make()};
    profile_visit_all(profile, keep_tasks, both);
    task_labels_clear(&both[0]);
    *labels = both[1];
}

size_t task_labels_bytes(const TaskLabels *labels)
{
    return table_bytes(&labels->lives);
}
