/* Chooses the instructions to probe. Each answer is a SiteList. */
#pragma once

#include "symbolizer/probes/functions.h"

GBytes *sites_of_allocator(Functions *functions);
/* Where a pattern is a function's very name, it stands for no other as a glob. */
GBytes *sites_of_functions(Functions *functions, char **patterns);
/* The one at this offset, if a caller resumes there. */
GBytes *sites_of_caller(Functions *functions, uint64_t offset);
