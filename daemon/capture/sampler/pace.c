#include "capture/sampler/pace.h"

#include <math.h>

#include "base/units.h"

/* In ticks: how far ahead or behind a stretch may plan to end. */
#define MAX_LEAD 2.5
/* A change drops the part of a period that has passed, which is half a tick on average. */
#define DROPPED 0.5
/* Timers start together, so their first stretch is short. */
#define FIRST_TICKS 4

#define MAX_DEVIATION 0.01
/* Much work runs at a multiple of this rate, the kernel's own tick for one. Rates such as 49 and
 * 997 Hz are chosen to avoid those, so a timer strays at most halfway to the nearest. */
#define ROUND_HZ 50

/* How far the rate may be from the nominal one, as a fraction of it. */
static double deviation(int64_t nominal_ns)
{
    double hz = (double)NS_PER_S / (double)nominal_ns;
    double distance = fabs(remainder(round(hz), ROUND_HZ));
    return MIN(MAX_DEVIATION, (distance ?: ROUND_HZ) / 2 / hz);
}

/* Fits `extra` more periods into the time of so many nominal ones. */
static void begin_stretch(Pace *pace, int64_t now_ns, double ticks, double extra)
{
    double length_ns = ticks * (double)pace->nominal_ns;
    pace->period_ns = llround(length_ns / (ticks + extra));
    pace->began_ns = now_ns;
    pace->ends_ns = now_ns + llround(length_ns);
}

Pace pace_start(int64_t nominal_ns, int64_t now_ns, GRand *random)
{
    Pace pace = {.nominal_ns = nominal_ns};
    begin_stretch(&pace, now_ns, g_rand_double_range(random, 1, 2) * FIRST_TICKS, DROPPED);
    return pace;
}

void pace_change(Pace *pace, int64_t now_ns, GRand *random)
{
    int64_t passed_ns = now_ns - pace->began_ns, fired = passed_ns / pace->period_ns;
    double lead = pace->lead + (double)fired - (double)passed_ns / (double)pace->nominal_ns;
    /* What a very late change has run up is not for later samples to pay back. */
    pace->lead = CLAMP(lead, -MAX_LEAD - 1, MAX_LEAD + 1);

    double reach = g_rand_double_range(random, 0.75, 1.25) * MAX_LEAD;
    double even = DROPPED - pace->lead;
    double extra =
        g_rand_double_range(random, MAX(even - MAX_LEAD, -reach), MIN(even + MAX_LEAD, reach));
    begin_stretch(pace, now_ns, reach / deviation(pace->nominal_ns), extra);
}
