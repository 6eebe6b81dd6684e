/* Profiles of random stacks with uneven weights, threads, markers and waits. */
#pragma once

#include <math.h>

#include "base/units.h"
#include "profile/profile.h"

#define TICK_NS (NS_PER_S / 49)
#define FUNCTIONS 200
#define ROOTS 4

static const char *const MARKERS[ROOTS] = {NULL, MARKER_TRUNCATED, MARKER_INCOMPLETE,
                                           MARKER_OVERFLOW};

typedef struct {
    unsigned services, stacks, threads, depth;
    bool foreign; /* three columns of either sign */
} Shape;

static FrameId function(Profile *profile, unsigned number, unsigned line)
{
    char name[16];
    g_snprintf(name, sizeof name, "f%u", number);
    return profile_intern_frame(profile, &(Frame){.function = name,
                                                  .line = line,
                                                  .start_line = number + 1,
                                                  .address = number * 64 + line});
}

static void random_values(GRand *random, bool foreign, int64_t *values)
{
    int64_t count = 1 + (int64_t)(0.3 / (g_rand_double(random) + 0.001));
    if (foreign) {
        for (size_t i = 0; i < 3; i++)
            values[i] = count * g_rand_int_range(random, -3, 6) * (i ? 1000 : 1);
    } else if (g_rand_int_range(random, 0, 3)) {
        values[COLUMN_SAMPLES] = count;
        values[COLUMN_CPU] = count * (TICK_NS + g_rand_int_range(random, -9999, 9999));
    } else {
        values[COLUMN_WAITS] = g_rand_int_range(random, 0, 50);
        values[COLUMN_LONGEST] = g_rand_int_range(random, 1, 1 << g_rand_int_range(random, 1, 30));
        values[COLUMN_OFFCPU] = values[COLUMN_LONGEST] * MAX(1, values[COLUMN_WAITS] / 2);
    }
}

/* Service N has an Nth of the first one's stacks. */
static Profile *random_profile(Shape shape, uint32_t seed)
{
    static const Column FOREIGN[] = {
        {"objects", "count", false}, {"space", "bytes", false}, {"more", "bytes", false}};
    Profile *profile = shape.foreign ? profile_new(FOREIGN, G_N_ELEMENTS(FOREIGN))
                                     : profile_new(CAPTURE_COLUMNS, CAPTURE_COLUMN_COUNT);
    *profile_info(profile) = (ProfileInfo){1, 1, TICK_NS, .foreign = shape.foreign};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree FrameId *frames = g_new(FrameId, shape.depth + 1);
    for (unsigned s = 0; s < shape.services; s++) {
        char name[16], tid[16];
        g_snprintf(name, sizeof name, "s%u", s);
        ServiceId service = profile_intern_service(profile, name, &(Label){"unit", name}, 1);
        for (unsigned i = 0; i < MAX(4, shape.stacks / (s + 1)); i++) {
            size_t depth = 0, root = g_rand_int_range(random, 0, 8 * ROOTS);
            if (root > 0 && root < ROOTS)
                frames[depth++] = profile_intern_frame(
                    profile, &(Frame){.function = MARKERS[root], .kind = FRAME_MARKER});
            for (int left = g_rand_int_range(random, 1, (int)shape.depth + 1); left > 0; left--)
                frames[depth++] = function(profile, FUNCTIONS * pow(g_rand_double(random), 3),
                                           g_rand_int_range(random, 1, 3));
            g_snprintf(tid, sizeof tid, "%d", g_rand_int_range(random, 0, (int)shape.threads));
            int64_t values[CAPTURE_COLUMN_COUNT] = {0};
            random_values(random, shape.foreign, values);
            profile_add(profile,
                        &(Sample){service, &(Label){SCOPE_TID, tid}, 1, frames, depth, values});
        }
    }
    return profile;
}
