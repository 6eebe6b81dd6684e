/* Starts and ends the child process, without ever waiting long for it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int pid; /* 0 while there is none; read and written atomically */
    int socket;
    GSList *dying;
} Process;

bool process_start(Process *process, GError **error);
/* Whether there is a child that has not hung up. */
bool process_is_alive(const Process *process);
/* The children that were killed, and are still stuck in the kernel. */
unsigned process_count_dying(Process *process);
void process_stop(Process *process);
void process_clear(Process *process);
