/* An ELF file, mapped so that it takes memory only where it is being read. */
#pragma once

#include "symbolizer/unwind/image.h"

typedef struct {
    Image image;    /* without segments if there is nothing to load */
    char *build_id; /* hex, or "" */
    char *bytes;
    size_t size;
    bool mapped;
    size_t unreleased_bytes;
    GSList *unpacked; /* the contents of sections */
} ElfFile;

/* Closes `fd`, which may instead be a negated errno. Errors are SYMBOLIZER_ERROR. */
ElfFile *elf_file_take(int fd, GError **error);
/* Takes `bytes`, which came from g_malloc. */
ElfFile *elf_file_take_memory(void *bytes, size_t size, GError **error);
void elf_file_free(ElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

/* Gives back the pages read so far. Pointers into the file stay valid. */
void elf_file_release_pages(ElfFile *file);
/* Does that whenever the bytes noted add up to 8 MiB. A smaller file keeps its pages. */
void elf_file_note_read(ElfFile *file, size_t bytes);
/* What reading one byte counts as: the kernel maps this much around it. */
#define ELF_FILE_TOUCH 65536

/* In hex. */
char *elf_file_format_build_id(const uint8_t *bytes, size_t length);

/* Whether there is such a section, with contents. */
bool elf_file_has_section(ElfFile *file, const char *name);
bool elf_file_has_dwarf(ElfFile *file);

/* Has libelf and libdw find these bytes in the section. They stay the caller's. */
bool elf_file_set_contents(Elf_Scn *section, Bytes contents);

/* Turns a compressed section into a plain one, and takes its size from `budget`. False if that is
 * not enough, or if the section is corrupt. A plain one stays as it is. */
bool elf_file_unpack(ElfFile *file, Section *section, size_t *budget);
