#include "capture/runtimes/perf_map/advice.h"

const char *advice_for_names(Compiler runtime)
{
    switch (runtime) {
    case COMPILER_NODE:
        return "start node with --perf-basic-prof";
    case COMPILER_JVM:
        return "have smolder ask for one with --jvm-attach, or jvm-attach in [sampling]";
    case COMPILER_DOTNET:
        return "start it with DOTNET_PerfMapEnabled=1";
    default:
        return "have its runtime write /tmp/perf-PID.map or a jitdump file";
    }
}

const char *advice_for_gaps(Compiler runtime)
{
    return runtime == COMPILER_JVM ? "some of it was compiled after its perf map was written"
                                   : "some of it is missing from its perf map or jitdump file";
}

const char *advice_for_stacks(Compiler runtime)
{
    switch (runtime) {
    case COMPILER_JVM:
        return "some of it keeps no frame pointer; start java with -XX:+PreserveFramePointer";
    case COMPILER_OTHER:
        return "some of it keeps no frame pointer; have its runtime keep them";
    default:
        return "some of it keeps no frame pointer";
    }
}
