/* What a process runs, learnt from outside as the sampler learns it from within. */
#pragma once

#include "bpf/start_name.h"

typedef struct {
    union start_name started_as;
    char executable[];
} RunningProgram;

/* For one listing. A process whose memory does not answer costs it the start names of the rest. */
typedef struct ProgramReader ProgramReader;

ProgramReader *program_reader_new(void);
void program_reader_free(ProgramReader *reader);

/* NULL for a kernel thread, and for a process that is gone. Free it with g_free. */
RunningProgram *program_reader_read(ProgramReader *reader, int pid);
