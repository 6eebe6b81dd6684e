/* Files that people take for something that smolder reads. */
#pragma once

#include "format/slice.h"

/* Fails on one, with its format's name and a way to convert it. */
bool lookalike_check(Slice file, GError **error);
