/* The entries of .eh_frame and .debug_frame. A damaged entry is skipped; the others still count. */
#pragma once

#include "symbolizer/unwind/image.h"

/* What the entries of one CIE share. */
typedef struct {
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    Bytes instructions;
} Cie;

typedef struct {
    Cie cie;
    uint64_t start, end;
    Bytes instructions;
    uint64_t offset, next_offset; /* in the section: its own, and the following entry's */
} Fde;

typedef struct {
    Region region; /* empty if the file has none */
    size_t address_size;
    bool is_debug_frame;
    void *unpacked; /* to be freed: the bytes of a compressed .debug_frame */
    /* Neighbouring entries mostly share their CIE. */
    const uint8_t *last_cie_at;
    Cie last_cie;
} CfiSection;

CfiSection cfi_eh_frame(const Image *image);
CfiSection cfi_debug_frame(const Image *image);

/* Reads the first FDE at or after `offset`. False at the end. */
bool cfi_find_fde(CfiSection *section, uint64_t offset, Fde *fde);

/* Reads an address in one of the DW_EH_PE encodings. `bytes` lies inside the section. */
uint64_t cfi_read_address(const CfiSection *section, Bytes *bytes, uint8_t encoding);
