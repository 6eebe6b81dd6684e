/* Asks a HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. This is the only
 * code that signals a profiled process or writes into its folders. */
#pragma once

#include "capture/runtimes/perf_map/process.h"

typedef enum {
    ATTACH_DONE,
    ATTACH_LATER,   /* it may work another time */
    ATTACH_REFUSED, /* do not try again */
} AttachResult;

/* `tmp_fd` is the JVM's /tmp. Waits some seconds at most, unless that folder hangs. */
AttachResult jvm_request_perf_map(const ProcessFacts *jvm, int tmp_fd, GError **error);
