/* What the sampler's waits share with the daemon. */
#pragma once

/* The `detail` of a struct count_key. */
enum wait_cause {
    WAIT_BLOCKED,
    WAIT_FOR_CPU,
};
