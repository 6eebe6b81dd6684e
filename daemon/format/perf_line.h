/* The lines of `perf script`. A sample is a heading, and with -g its frames from the leaf outward:
 *
 *     pool 1 18481/18483 [001] 38550.469299:    5000000 cpu-clock:ppp:
 *             ffffffff81ee9324 read_zero+0x44 ([kernel.kallsyms])
 *                         11f0 step+0xc (inlined)
 *                         11f0 work+0xc (/opt/app)
 *       app.c:6
 *
 * Without -g, the one frame ends the heading. The last line comes with -F +srcline. */
#pragma once

#include <stdint.h>

#include "format/slice.h"

#define PERF_ADDRESS_COLUMNS 16

/* What is not there is empty. */
typedef struct {
    Slice comm, pid, tid;
    double seconds;
    int64_t period; /* 0 if it is not printed */
    Slice event;    /* empty for a record that is no sample, such as PERF_RECORD_MMAP */
    Slice rest;     /* a tracepoint's fields, or a frame */
} PerfHeading;

typedef struct {
    uint64_t address;
    Slice symbol, module, file;
    uint32_t line;
    bool is_inlined;
} PerfFrame;

/* Each returns whether the text is such a thing. */
bool perf_line_heading(Slice line, PerfHeading *heading);
bool perf_line_frame(Slice line, PerfFrame *frame);
bool perf_line_own_frame(const PerfHeading *heading, PerfFrame *frame);
/* Adds to the frame of the line before. */
bool perf_line_source(Slice line, PerfFrame *frame);
