/* Plans one timer's periods, so that its ticks keep step with nothing and still come at the nominal
 * rate. Arithmetic only: the caller has the clock and the timer.
 *
 * A fixed period measures some work wrongly for ever. A job that runs at each full second is always
 * hit or always missed, and a server whose client's CPU is interrupted at the same moment is always
 * found idle. So a timer runs in stretches of random length, each with a random rate near the
 * nominal one, and each from a new phase. It never gets more than a few ticks ahead of the nominal
 * rate or behind it, which lets every sample stand for the nominal period. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    int64_t period_ns; /* the next tick is this long after began_ns, and so on */
    int64_t began_ns, ends_ns;
    int64_t nominal_ns;
    double lead; /* in ticks, at began_ns */
} Pace;

Pace pace_start(int64_t nominal_ns, int64_t now_ns, GRand *random);

/* Begins the next stretch. It is due at ends_ns, and may come late. */
void pace_change(Pace *pace, int64_t now_ns, GRand *random);
