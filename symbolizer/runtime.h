/* What a file tells of the runtime in it. Plain data, which compiles for BPF too. */
#pragma once

#include <linux/types.h>

/* A runtime's number is also the tag of its frames in the sampler, and is never stored. */
enum runtime {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_PERF_MAP,
    RUNTIME_HOTSPOT,
    RUNTIME_V8,
    RUNTIME_PHP,
    RUNTIME_RUBY,
    RUNTIME_PERL,
    RUNTIME_COUNT,
};

/* What a runtime's detector tells its walker. Only those two know what the words mean. */
struct runtime_layout {
    __u64 words[24];
};

/* A `refusal` that is no fault of the file: the sampler knows too many. */
#define RUNTIME_NO_ROOM 0xffffffff

#define RUNTIME_LOOP_PARTS 4

/* File offsets. */
struct code_range {
    __u32 start, end;
};

struct runtime_facts {
    __u32 runtime;
    /* Why its frames cannot be read, as a number of the runtime's own; or 0, with all the rest. */
    __u32 refusal;
    /* The interpreter's loop, then the parts that the compiler moved out of it. A mapping that
     * holds the start of the first is the runtime's, so one without a loop gives any place in its
     * code. */
    struct code_range loop[RUNTIME_LOOP_PARTS];
    /* The same for a function that the loop may call to do its work. */
    struct code_range inner_loop[RUNTIME_LOOP_PARTS];
    /* Where else the loop may have generated code called for it. */
    struct code_range loop_helpers;
    struct runtime_layout layout;
};
