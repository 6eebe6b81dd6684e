/* What the files of this folder share. */
#pragma once

#include "base/lease.h"
#include "history/window_file.h"

#define NOTES_SUFFIX ".pending"
#define FOLDER_MODE 0750
/* The cap counts what files take on disk, which for an idle host's is far more than their size. */
#define BLOCK_BYTES 4096

typedef struct {
    WindowName name;
    size_t size;
    GBytes *unwritten; /* the file's contents, until it is on disk */

    GString *notes; /* NULL once delivery is settled */
    size_t notes_written;
    bool has_notes_file;

    /* Found by trying. */
    bool is_full; /* it and the next take too much memory to be one */
    bool is_thinnest;
} Window;

typedef struct History {
    char *folder;
    size_t max_bytes, memory_bytes;
    bool read_only;
    int lock_fd;

    GMutex write_lock; /* held while windows are written or merged; taken before `lock` */
    uint64_t next_number;
    bool unwritable, told_of_small_disk;
    uint64_t peak_bytes;
    uint64_t least_bytes, least_windows; /* since the history was last within its limits */
    Lease unwritten_lease, index_lease;
    char *(*greet)(const WindowName *, const Profile *, void *); /* an OutboxGreeter */
    void *greet_context;

    GMutex lock;        /* guards the rest; never held while a window is read or written */
    GPtrArray *windows; /* Window, by number */
    uint64_t damaged, dropped;
} History;

/* folder.c: the files. */
char *folder_path(const History *history, const WindowName *name, const char *suffix);
bool folder_write(History *history, const WindowName *name, GBytes *contents, GError **error);
void folder_remove(History *history, const WindowName *name, const char *suffix);
/* Readers hold the folder shared and a merge holds it alone, so that no reader, in any process,
 * sees a merge in part. These return a descriptor to close, or -1. The second does not wait. */
int folder_hold_shared(const History *history);
int folder_hold_alone(const History *history);
void notes_read(History *history, Window *window);
/* Brings the window's notes file up to date. Call it with `lock` held. */
bool notes_write(History *history, Window *window, GError **error);

/* index.c: the list of windows. Call these with `lock` held. */
Window *window_new(const WindowName *name, size_t size);
void window_free(Window *window);
size_t window_disk_bytes(const Window *window);
static inline Window *index_at(History *history, guint position)
{
    return history->windows->pdata[position];
}
Window *index_find(History *history, const WindowName *name);
/* The position of the first window whose numbers are not all below `number`. */
guint index_seek(History *history, uint64_t number);
/* Removes the window from the list, and its files from the folder. */
void index_delete(History *history, Window *window);
uint64_t index_disk_bytes(History *history);
size_t index_memory_bytes(History *history);
/* Past this, neighbours are merged sooner, and failing that the oldest are deleted. */
size_t index_max_windows(void);

/* recovery.c */
/* Fills the list, and clears away what a crash left. */
bool recovery_scan(History *history, GError **error);
/* Warns of a window that cannot be read, and sets it aside if the fault is the file's. */
void recovery_leave_out(History *history, const WindowName *name, const GError *error);

/* room.c. Call these with `write_lock` held. */
/* The cap, or less if the disk is short of space. */
uint64_t room_measure(History *history);
/* After a write of `bytes` has failed. Returns whether it deleted anything to make room. */
bool room_free_if_full(History *history, size_t bytes);
/* Needs `lock` too. False if only the newest is left. */
bool room_delete_oldest(History *history);

/* unwritten.c */
/* Writes what it can, and keeps the rest within its memory. Call it with `write_lock` held. */
void unwritten_write(History *history);
/* Tries once more, and warns of what is lost. */
void unwritten_give_up(History *history);
/* Call it with `lock` held. */
size_t unwritten_bytes(History *history);
