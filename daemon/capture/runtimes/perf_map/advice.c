#include "capture/runtimes/perf_map/advice.h"

#define MISSING "some of it is missing from its perf map or jitdump file"
#define NO_FRAME_POINTER "some of it keeps no frame pointer"

const Advice COMPILER_ADVICE[] = {
    [COMPILER_OTHER] = {"have its runtime write /tmp/perf-PID.map or a jitdump file", MISSING,
                        NO_FRAME_POINTER "; have its runtime keep them"},
    [COMPILER_NODE] = {"start node with --perf-basic-prof", MISSING, NO_FRAME_POINTER},
    [COMPILER_JVM] = {"have smolder ask for one with --jvm-attach, or jvm-attach in [sampling]",
                      "some of it was compiled after its perf map was written",
                      NO_FRAME_POINTER "; start java with -XX:+PreserveFramePointer"},
    [COMPILER_DOTNET] = {"start it with DOTNET_PerfMapEnabled=1", MISSING, NO_FRAME_POINTER},
};
