/* Recognises a CPython interpreter by its symbols, whatever the file is called. */
#pragma once

#include <libelf.h>

#include "symbolizer/runtime.h"

PythonInterpreter python_detect(Elf *elf);
