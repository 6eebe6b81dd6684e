/* The peak of resident memory, for a part of a program. */
#pragma once

#include <malloc.h>
#include <stdio.h>

#include "base/units.h"

static size_t status_bytes(const char *key)
{
    g_autofree char *status = NULL;
    g_assert_true(g_file_get_contents("/proc/self/status", &status, NULL, NULL));
    return g_ascii_strtoull(strstr(status, key) + strlen(key), NULL, 10) * KIB;
}

/* Starts the peak anew, and returns what is resident. */
static size_t reset_peak(void)
{
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "we");
    g_assert_true(file && fputs("5", file) >= 0 && fclose(file) == 0);
    return status_bytes("VmRSS:");
}
