/* The CPUs that the operator has set aside to run without interrupts. */
#pragma once

#include "profile/cpu_set.h"

/* Those of isolcpus=, nohz_full= and isolated cpuset partitions that are online now. */
CpuSet isolated_cpus(void);
