/* What the files of this folder share. */
#pragma once

#include "history/history.h"
#include "history/outbox.h"
#include "history/stored.h"

#define NOTES_SUFFIX ".pending"

typedef struct {
    WindowName name;
    size_t size;
    GBytes *unwritten; /* the file's contents, until it is on disk */

    GString *notes; /* NULL once delivery is settled */
    size_t notes_written;
    bool has_notes_file;
} Window;

struct History {
    char *folder;
    size_t max_bytes, memory_bytes;
    bool read_only;
    int lock_fd;

    GMutex write_lock; /* held while windows are written or merged; taken before `lock` */
    uint64_t next_number;
    bool unwritable;
    OutboxGreeter greet;
    void *greet_context;

    GMutex lock;        /* guards the rest; never held while a window is read or written */
    GPtrArray *windows; /* Window, by number */
    uint64_t damaged, dropped;
};

/* index.c: the list of windows. Call these with `lock` held. */
Window *window_new(const WindowName *name, size_t size);
void window_free(Window *window);
Window *index_find(History *history, const WindowName *name, guint *position);
/* The position of the first window whose numbers are not all below `number`. */
guint index_seek(History *history, uint64_t number);
/* Removes the window from the list, and its files from the folder. */
void index_delete(History *history, guint position);
uint64_t index_disk_bytes(History *history);

/* folder.c: the files. */
char *folder_path(const History *history, const WindowName *name, const char *suffix);
/* Fills the list, and clears away what a crash left. */
bool folder_scan(History *history, GError **error);
bool folder_write(History *history, const WindowName *name, GBytes *contents, GError **error);
void folder_remove(History *history, const WindowName *name, const char *suffix);
/* Readers hold the folder shared and a merge holds it alone, so that no reader, in any process,
 * sees a merge in part. These return a descriptor to close, or -1. The second does not wait. */
int folder_hold_shared(const History *history);
int folder_hold_alone(const History *history);
/* Warns of a window that cannot be read, and sets it aside if the fault is the file's. */
void folder_leave_out(History *history, const WindowName *name, const GError *error);

/* stored.c: NULL, with a warning, if the window cannot be read. */
StoredWindow *stored_open(History *history, const WindowName *name);
/* From now on it stands for its summary, if it has one. */
void stored_choose_summary(StoredWindow *window);
const WindowFacts *stored_facts(const StoredWindow *window);

/* outbox.c */
void notes_read(History *history, Window *window);
/* Brings the window's notes file up to date. Call it with `lock` held. */
bool notes_write(History *history, Window *window, GError **error);
