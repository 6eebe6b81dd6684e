/* Time off the CPU. bpf/kinds/off_cpu.h says how it is counted. */
#pragma once

#include "capture/kinds/driver.h"

extern const KindDriver OFF_CPU_DRIVER;
