/* Lets an answer wait for its client in an unnamed file, so that a slow client holds no memory. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/fd.h"

/* May be called twice for one subject. */
typedef bool (*BodyWriter)(void *subject, FILE *out);

/* The file, or -1 if the folder is NULL, has no room, or the answer is very large. */
Fd spool_write(const char *folder, BodyWriter writer, void *subject);
bool spool_send(Fd spooled, FILE *client);
