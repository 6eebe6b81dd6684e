/* Recognizes Perl in a file. */
#pragma once

#include "symbolizer/runtime.h"
#include "symbolizer/unwind/image.h"

bool perl_detect(const Image *image, struct runtime_facts *facts);
