/* Finds the runtime in a file, if there is one. Any bytes are safe. */
#pragma once

#include <libelf.h>

#include "symbolizer/runtime.h"

struct runtime_facts runtime_detect(Elf *elf);
