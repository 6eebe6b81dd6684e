#include "symbolizer/names/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbolizer/error.h"
#include "symbolizer/unwind/debug_section.h"

#define MAX_BUILD_ID_BYTES 64
#define RELEASE_BYTES ((size_t)8 << 20)

static bool refuse(GError **error, const char *reason)
{
    g_set_error_literal(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE, reason);
    return false;
}

/* The pages that hold the section headers, as [*start, *end). */
static void find_header_pages(const ElfFile *file, size_t *start, size_t *end)
{
    size_t page_mask = getpagesize() - 1;
    size_t count = 0;
    elf_getshdrnum(file->image.elf, &count);
    size_t offset = MIN(file->image.header.e_shoff, file->size);
    *start = offset & ~page_mask;
    *end = (MIN(offset + count * sizeof(Elf64_Shdr), file->size) + page_mask) & ~page_mask;
}

static bool holds_its_segments(const ElfFile *file)
{
    GElf_Phdr segment;
    for (int i = 0; i < file->image.header.e_phnum; i++) {
        if (!gelf_getphdr(file->image.elf, i, &segment))
            return false;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && segment.p_filesz > 0 &&
            (segment.p_offset > file->size || segment.p_filesz > file->size - segment.p_offset))
            return false;
    }
    return true;
}

char *elf_file_format_build_id(const uint8_t *bytes, size_t length)
{
    GString *hex = g_string_new("");
    for (size_t i = 0; i < MIN(length, MAX_BUILD_ID_BYTES); i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return g_string_free(hex, false);
}

static bool parse(ElfFile *file, GError **error)
{
    if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
        return refuse(error, "it is not an ELF file");

    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(file->bytes, file->size);
    image_init(&file->image, elf);
    if (!gelf_getehdr(elf, &file->image.header))
        return refuse(error, "its ELF header is corrupt");
    if (!holds_its_segments(file))
        return refuse(error, "it is truncated, or its program headers are corrupt");

    if (file->mapped) {
        /* Decompressing a section rewrites its header. Without memory for this, only that fails. */
        size_t start, end;
        find_header_pages(file, &start, &end);
        mprotect(file->bytes + start, end - start, PROT_READ | PROT_WRITE);
    }
    const void *build_id = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &build_id);
    file->build_id = elf_file_format_build_id(build_id, MAX(length, 0));
    return true;
}

static ElfFile *take_bytes(void *bytes, size_t size, bool mapped, GError **error)
{
    g_autoptr(ElfFile) file = g_new(ElfFile, 1);
    *file = (ElfFile){.bytes = bytes, .size = size, .mapped = mapped};
    return parse(file, error) ? g_steal_pointer(&file) : NULL;
}

ElfFile *elf_file_take_memory(void *bytes, size_t size, GError **error)
{
    return take_bytes(bytes, size, false, error);
}

ElfFile *elf_file_take(int fd, GError **error)
{
    int code = -fd;
    if (fd >= 0) {
        off_t size = lseek(fd, 0, SEEK_END);
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        code = size > 0 ? errno : ENOEXEC;
        close(fd);
        if (bytes != MAP_FAILED)
            return take_bytes(bytes, size, true, error);
    }

    if (code == ENOEXEC)
        refuse(error, "it is not an ELF file");
    else
        g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM, "cannot read it: %s",
                    strerror(code));
    return NULL;
}

void elf_file_free(ElfFile *file)
{
    if (!file)
        return;
    elf_end(file->image.elf);
    if (file->mapped)
        munmap(file->bytes, file->size);
    else
        g_free(file->bytes);
    g_slist_free_full(file->unpacked, g_free);
    g_free(file->build_id);
    g_free(file);
}

void elf_file_release_pages(ElfFile *file)
{
    if (!file || !file->mapped || file->size < RELEASE_BYTES)
        return;
    file->unreleased_bytes = 0;
    size_t start, end;
    find_header_pages(file, &start, &end);
    madvise(file->bytes, start, MADV_DONTNEED);
    if (end < file->size)
        madvise(file->bytes + end, file->size - end, MADV_DONTNEED);
}

void elf_file_note_read(ElfFile *file, size_t bytes)
{
    file->unreleased_bytes += bytes;
    if (file->unreleased_bytes >= RELEASE_BYTES)
        elf_file_release_pages(file);
}

bool elf_file_set_contents(Elf_Scn *section, Bytes contents)
{
    /* Which of the two libdw reads depends on its version. */
    Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
    if (!raw || !data)
        return false;
    raw->d_buf = data->d_buf = (void *)contents.at;
    raw->d_size = data->d_size = contents.left;
    return true;
}

bool elf_file_unpack(ElfFile *file, Section *section, size_t *budget)
{
    uint64_t size = debug_section_unpacked_size(&file->image, section);
    if (size == 0 || size > *budget)
        return size == 0;
    g_autofree void *plain = debug_section_unpack(&file->image, section);
    if (!plain || !elf_file_set_contents(section->handle, (Bytes){plain, size, false}))
        return false;
    section->header.sh_flags &= ~SHF_COMPRESSED;
    gelf_update_shdr(section->handle, &section->header);
    file->unpacked = g_slist_prepend(file->unpacked, g_steal_pointer(&plain));
    *budget -= size;
    return true;
}

bool elf_file_has_section(ElfFile *file, const char *name)
{
    for (Section section = {0}; image_next_section(&file->image, &section);)
        if (g_str_equal(section.name, name) && section.header.sh_type != SHT_NOBITS)
            return true;
    return false;
}

bool elf_file_has_dwarf(ElfFile *file)
{
    return elf_file_has_section(file, ".debug_info") || elf_file_has_section(file, ".zdebug_info");
}
