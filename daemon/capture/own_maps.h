/* This process's own mappings, as /proc/self/maps lists them. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end, offset;
    gboolean is_file_code, is_vdso;
} OwnMapping;

/* Of OwnMapping. */
GArray *own_maps_read(GError **error);
