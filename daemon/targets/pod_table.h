/* The pods of this node by key, and those that have lately left it, whose samples may still wait
 * for their names. Not thread-safe. */
#pragma once

#include "targets/pod.h"

typedef struct PodTable PodTable;

PodTable *pod_table_new(void);
void pod_table_free(PodTable *table);

/* Adds or replaces a pod, with a reference of its own. False if there is no room, and then an
 * earlier state of the pod stays. */
bool pod_table_put(PodTable *table, Pod *pod, bool is_deleted);
/* With a reference, or NULL. */
Pod *pod_table_find(PodTable *table, const char *key);

/* Until they are put again. */
void pod_table_depart_all(PodTable *table);

unsigned pod_table_living(const PodTable *table);
size_t pod_table_bytes(const PodTable *table);
