/* The kinds of profile. The numbers are never stored. */
#pragma once

enum kind {
    KIND_CPU,
    KIND_OFF_CPU,
    KIND_COUNT,
};
