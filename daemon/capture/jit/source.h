/* Where the names of one process's generated code come from. What is needed to find its files is
 * learned while it lives, so they can be read after it has gone. Only source_free and source_close
 * never wait for a file system. Not thread-safe. */
#pragma once

#include "capture/jit/code_map.h"

typedef struct Source Source;

/* What can be told of a process besides names. */
typedef struct {
    char *title;                   /* the same for all processes of one executable */
    char *unnamed_reason;          /* with the remedy */
    const char *incomplete_reason; /* likewise; static */
    bool lacks_frame_pointers;
} SourceReport;

void source_report_clear(SourceReport *report);
SourceReport source_report_failure(const char *reason);

/* For the process that has the PID now. */
Source *source_new(uint32_t pid, bool may_attach);
void source_free(Source *source);

/* Opens what has been closed, and asks a JVM for its map if that is due. */
void source_visit(Source *source);
/* Whether a visit would do anything. */
bool source_wants_visit(const Source *source);
SourceReport source_answer(Source *source, const CodeQuestion *question);

/* Lets go of every descriptor, and keeps what has been read. */
void source_close(Source *source);
size_t source_bytes(const Source *source);
/* Whether a JVM has refused to be asked. A new source would signal it again. */
bool source_was_refused(const Source *source);
