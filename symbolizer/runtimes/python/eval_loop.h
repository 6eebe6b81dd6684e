/* Finds the code of the eval loop. A build with profile feedback moves its rare paths far away,
 * and once the file is stripped no symbol tells where. */
#pragma once

#include "symbolizer/runtime.h"
#include "symbolizer/unwind/image.h"

/* False if the function is not in the file's code. */
bool eval_loop_find(const Image *image, uint64_t address, uint64_t size,
                    struct code_range parts[RUNTIME_LOOP_PARTS]);
