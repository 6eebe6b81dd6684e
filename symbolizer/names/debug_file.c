#include "symbolizer/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <lzma.h>
#include <zlib.h>

#define CRC_STEP ((size_t)1 << 20)

typedef struct {
    FileOpener open_file;
    const char *build_id;
    bool has_crc;
    uint32_t crc;
    ElfFile *found;
    Lack lack;
} Search;

static uint32_t checksum(ElfFile *file)
{
    uint32_t crc = 0;
    for (size_t at = 0; at < file->size; at += CRC_STEP) {
        crc = crc32(crc, (const Bytef *)file->bytes + at, MIN(CRC_STEP, file->size - at));
        elf_file_note_read(file, CRC_STEP);
    }
    return crc;
}

static bool is_same_build(const Search *search, ElfFile *candidate)
{
    if (*search->build_id && *candidate->build_id)
        return g_str_equal(search->build_id, candidate->build_id);
    return search->has_crc && checksum(candidate) == search->crc;
}

static void try_place(Search *search, Place place, const char *prefix, const char *name)
{
    if (search->found)
        return;
    g_autofree char *path = g_strconcat(prefix, name, NULL);
    int fd = search->open_file(place, path);
    if (fd == -EINPROGRESS)
        search->lack = LACK_DOWNLOADING;
    else if (fd == -EACCES || fd == -EAGAIN || fd == -EMFILE || fd == -EIO)
        search->lack = MAX(search->lack, LACK_UNREADABLE);

    g_autoptr(ElfFile) candidate = elf_file_take(fd, NULL);
    if (!candidate)
        return;
    /* A debug link may bear the name of the stripped file itself, so the first place finds that. */
    if (!elf_file_has_section(candidate, ".symtab") && !elf_file_has_dwarf(candidate) &&
        !elf_file_has_section(candidate, ".debug_str"))
        return;
    if (is_same_build(search, candidate))
        search->found = g_steal_pointer(&candidate);
    else
        search->lack = MAX(search->lack, LACK_WRONG_BUILD);
}

static void try_debug_folders(Search *search, const char *name)
{
    try_place(search, PLACE_ROOT, DEBUG_FOLDER "/", name);
    try_place(search, PLACE_HOST, "", name);
}

static void try_build_id(Search *search)
{
    if (strlen(search->build_id) <= 2)
        return;
    g_autofree char *name =
        g_strdup_printf(".build-id/%.2s/%s.debug", search->build_id, search->build_id + 2);
    try_debug_folders(search, name);
}

/* After the places from which an upgrade removes a file. */
static void keep_or_try_copy(Search *search, const char *role)
{
    if (search->found)
        search->open_file(PLACE_KEEP, role);
    try_place(search, PLACE_COPY, "", role);
}

ElfFile *debug_file_find(ElfFile *subject, FileOpener open_file, Lack *lack)
{
    Search search = {open_file, subject->build_id, .lack = LACK_SYMBOLS};
    try_build_id(&search);

    const char *link = dwelf_elf_gnu_debuglink(subject->image.elf, &search.crc);
    search.has_crc = link != NULL;
    if (link && !strchr(link, '/')) {
        try_place(&search, PLACE_ROOT, "", link);
        try_place(&search, PLACE_ROOT, ".debug/", link);
        try_place(&search, PLACE_ROOT_DEBUG, "", link);
    }
    keep_or_try_copy(&search, COPY_DEBUG);
    try_place(&search, PLACE_DEBUGINFOD, "", search.build_id);
    *lack = search.found ? LACK_NONE : search.lack;
    return search.found;
}

ElfFile *debug_file_find_shared(ElfFile *owner, FileOpener open_file)
{
    Bytes link = image_section(&owner->image, ".gnu_debugaltlink").bytes;
    const char *path = bytes_string(&link, PATH_MAX);
    if (link.failed)
        return NULL;

    g_autofree char *build_id = elf_file_format_build_id(link.at, link.left);
    Search search = {open_file, build_id, .lack = LACK_NONE};
    /* Packages keep it in the debug folder, under a path that may start from the debug file. */
    const char *packaged = strstr(path, ".dwz/");
    if (packaged)
        try_debug_folders(&search, packaged);
    try_place(&search, PLACE_ROOT, "", path);
    try_build_id(&search);
    keep_or_try_copy(&search, COPY_SHARED);
    try_place(&search, PLACE_DEBUGINFOD, "", build_id);
    return search.found;
}

ElfFile *debug_file_unpack(ElfFile *subject, size_t max_bytes)
{
    Bytes packed = image_section(&subject->image, ".gnu_debugdata").bytes;
    lzma_stream stream = {.next_in = packed.at, .avail_in = packed.left};
    if (!packed.left || lzma_stream_decoder(&stream, UINT64_MAX, 0) != LZMA_OK)
        return NULL;

    g_autofree uint8_t *image = NULL;
    lzma_ret result = LZMA_OK;
    for (size_t room = packed.left * 4; result == LZMA_OK && stream.total_out < max_bytes;
         room *= 2) {
        room = MIN(room, max_bytes);
        uint8_t *larger = g_try_realloc(image, room);
        if (!larger)
            break;
        image = larger;
        stream.next_out = image + stream.total_out;
        stream.avail_out = room - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? elf_file_take_memory(g_steal_pointer(&image), size, NULL)
                                     : NULL;
}
