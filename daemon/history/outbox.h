/* The history as the push queue. A window waits for delivery while it has notes: lines of text that
 * the pusher writes and that outlive the daemon. It is not merged until it is settled. Thread-safe.
 */
#pragma once

#include "history/history.h"
#include "history/window_file.h"

/* Called within history_append, and must not call the history. Returns the first notes of the
 * window, or NULL if it need not wait. */
typedef char *(*OutboxGreeter)(const WindowName *name, const Profile *window, void *context);
/* With NULL, no new window waits. Returns once the earlier greeter is no longer running. */
void outbox_set_greeter(History *history, OutboxGreeter greet, void *context);

/* The notes of the first waiting window numbered `number` or higher; NULL if there is none. */
char *outbox_next(History *history, uint64_t number, WindowName *name);

/* False once the window has been deleted or set aside. */
bool outbox_holds(History *history, const WindowName *name);

/* What these cannot write at once, they keep and write later. `line` ends in a newline. */
void outbox_note(History *history, const WindowName *name, const char *line);
void outbox_settle(History *history, const WindowName *name);
