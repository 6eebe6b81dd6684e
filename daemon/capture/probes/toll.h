/* What the probes cost their processes: the program's own time, which it measures, and the kernel's
 * trap, which is measured on a function of ours. One thread at a time. */
#pragma once

#include "capture/probes/links.h"

typedef struct Toll Toll;

/* Fails where probes cannot be had. */
Toll *toll_new(Sampler *sampler, Links *links, GError **error);
void toll_free(Toll *toll);

/* Call it every 100 ms or so. */
bool toll_is_too_high(Toll *toll);
/* Appends sentences, each with a newline. */
void toll_describe(Toll *toll, GString *remarks);
