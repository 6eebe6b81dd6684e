/* The kinds of profile. The numbers are never stored. Those that one flag turns on stand together,
 * and the first of them is the one that is shown. */
#pragma once

enum kind {
    KIND_CPU,
    KIND_OFF_CPU,
    KIND_RESIDENT,
    KIND_FAULTED,
    KIND_IN_USE,
    KIND_ALLOCATED,
    KIND_SELF_TIME,
    KIND_CALLS,
    KIND_COUNT,
};
