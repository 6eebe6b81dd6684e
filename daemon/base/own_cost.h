/* What one of the daemon's processes has used, as /proc tells it. */
#pragma once

#include <stddef.h>

typedef struct {
    double cpu_seconds; /* with the children that it has waited for */
    size_t resident_bytes;
    size_t anonymous_bytes; /* the part of the above that no file backs */
    size_t descriptors;
} ProcessCost;

/* All zero for a process that is gone. */
ProcessCost process_cost(const char *pid_or_self);

typedef struct {
    size_t anonymous_bytes;
    size_t data_bytes; /* the private memory that it has mapped for writing, touched or not */
} ProcessMemory;

/* A descriptor from which it can be read again and again, or -1. */
int process_memory_open(int pid);
/* Zeros once the process has gone. */
ProcessMemory process_memory_read(int fd);
