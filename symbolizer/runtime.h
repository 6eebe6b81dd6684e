/* What a file tells of the CPython interpreter in it. Plain data, so any bytes are a valid one. */
#pragma once

#include <stdint.h>

#include "symbolizer/runtimes/python/layout.h"

typedef enum {
    PYTHON_ABSENT,
    PYTHON_SUPPORTED,
    PYTHON_UNKNOWN_VERSION,
    PYTHON_FREE_THREADED,
    PYTHON_DEBUG_BUILD,
    PYTHON_TOO_MANY, /* no fault of the file */
} PythonSupport;

#define PYTHON_LOOP_PARTS 4

/* File offsets. */
typedef struct {
    uint32_t start, end;
} CodeRange;

typedef struct {
    uint32_t support; /* a PythonSupport; the rest is for PYTHON_SUPPORTED */
    /* The eval loop, then the parts that the compiler moved out of it. */
    CodeRange loop[PYTHON_LOOP_PARTS];
    struct python_build build;
} PythonInterpreter;
