/* Tells users why an interpreter's frames are not walked. */
#pragma once

#include "symbolizer/runtime.h"

/* A sentence, or NULL for PYTHON_SUPPORTED. */
char *python_note(const char *path, PythonSupport support);
