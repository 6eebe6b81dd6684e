/* Lays two profiles over each other, and judges a change against the noise of sampling. */
#pragma once

#include "profile/profile.h"

enum {
    DIFFERENCE_AFTER,
    DIFFERENCE_BEFORE,
    DIFFERENCE_AFTER_SAMPLES,
    DIFFERENCE_BEFORE_SAMPLES,
    DIFFERENCE_COLUMN_COUNT,
};

typedef struct {
    const Profile *profile; /* column 0 holds values, and column 1 the samples behind them */
    double scale;           /* for the values */
} DifferenceSide;

/* Offsets in a module whose build differs between the sides do not compare, so its unnamed frames
 * become one, named after the module; `rebuilt` gets those names. Where each side has one service,
 * they are compared whatever their names. */
Profile *difference_new(DifferenceSide before, DifferenceSide after, GHashTable *rebuilt);

/* Whether two counts of samples could well come from one rate. `odds` is what `after` is to
 * `before` where nothing has changed. */
bool difference_is_noise(double before, double after, double odds);
