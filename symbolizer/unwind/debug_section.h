/* DWARF's sections, which may be compressed in three ways: with zlib or zstd behind an ELF
 * compression header, or with zlib under a name that starts with ".zdebug_".
 *
 * libelf is not used for this. It reads zstd only from 0.189, and zlib at a third of the speed. */
#pragma once

#include "symbolizer/unwind/image.h"

/* "info" for .debug_info and .zdebug_info, and so on; "" for other sections and for those without
 * contents. */
const char *debug_section_kind(const Section *section);

/* The size that a compressed section claims to have, or 0 for a plain one. */
uint64_t debug_section_unpacked_size(const Image *image, const Section *section);
/* That many bytes, for g_free(). NULL if the section is corrupt, or there is no room. */
void *debug_section_unpack(const Image *image, const Section *section);

/* The contents of the first section of that kind, or none. `*unpacked` is for g_free(). */
Bytes debug_section_read(const Image *image, const char *kind, void **unpacked);
