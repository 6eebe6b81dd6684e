/* One window of the history, opened but not read, so that its reader can lease the memory first. */
#pragma once

#include <stdio.h>

#include "history/history.h"
#include "history/window_file.h"

/* NULL, with a warning, if the window cannot be read. */
StoredWindow *stored_open(History *history, const WindowName *name);
/* For what window_encode gave, outside any history. */
StoredWindow *stored_new(GBytes *contents, uint64_t number);
void stored_free(StoredWindow *window);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredWindow, stored_free)

/* From now on it stands for its summary, if it has one. */
void stored_choose_summary(StoredWindow *window);
const WindowFacts *stored_facts(const StoredWindow *window);
/* Whether it came from stored_new: the daemon's copy of the window that is still being sampled. */
bool stored_is_open(const StoredWindow *window);
/* A merged window has the number of its newest part. */
uint64_t stored_number(const StoredWindow *window);

/* The peak memory of stored_load, its result included: at most window_max_read_bytes(), which
 * leaves the reader a quarter of the floor of ACCOUNT_WORK. Only a file from a run with a higher
 * memory limit can take more than this says. */
size_t stored_read_bytes(const StoredWindow *window);
/* NULL, with a warning, if the window cannot be read. A damaged one is set aside. */
Profile *stored_load(StoredWindow *window);

/* These pass it on as input for window_decode, a piece at a time, and need no lease. */
size_t stored_size(const StoredWindow *window);
/* False, with a warning, for a damaged one, which is set aside. */
bool stored_check(StoredWindow *window);
bool stored_send(StoredWindow *window, FILE *out);
