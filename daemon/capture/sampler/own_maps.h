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

/* A file in memory that holds the vDSO, which is the same in every 64-bit process; or -1. */
int own_maps_copy_vdso(void);
