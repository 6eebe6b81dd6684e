#include "capture/probes/mapped_files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/libc-version.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"

static void visit_file(const char *link, MappedFile mapped, FileVisitor visit, void *context)
{
    g_auto(Fd) fd = mapped.file.fd = open(link, O_PATH | O_CLOEXEC);
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) < 0 ||
        !S_ISREG(status.stx_mode))
        return;
    const uint64_t facts[] = {status.stx_dev_major,    status.stx_dev_minor,
                              status.stx_ino,          status.stx_size,
                              status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        mapped.file.id = (mapped.file.id ^ mapped.file.id >> 29 ^ facts[i]) * 0x9e3779b97f4a7c15;
    visit(&mapped, context);
}

void mapped_files_of_process(int pid, FileVisitor visit, void *context)
{
    g_autofree char *maps_path = g_strdup_printf("/proc/%d/maps", pid), *line = NULL;
    g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
    g_auto(Fd) root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    FILE *maps = fopen(maps_path, "re");
    for (size_t room = 0; maps && getline(&line, &room, maps) > 0;) {
        /* START-END rwxp OFFSET DEVICE INODE PATH. The kernel probes no other kind of mapping. */
        MappedFile mapped = {{.root_fd = root, .path = strchr(g_strchomp(line), '/')}, .start = 0};
        char *at = line;
        mapped.start = g_ascii_strtoull(at, &at, 16);
        mapped.end = g_ascii_strtoull(at + 1, &at, 16);
        if (!mapped.file.path || !g_str_has_prefix(at + 2, "-xp "))
            continue;
        mapped.offset = g_ascii_strtoull(at + 6, NULL, 16);
        g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                mapped.start, mapped.end);
        visit_file(link, mapped, visit, context);
    }
    if (maps)
        fclose(maps);
}

/* Returns whether it is an ELF file. A static one has no loader. */
static bool find_loader(const char *path, char **loader)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_elf = elf_kind(elf) == ELF_K_ELF;
    GElf_Phdr segment;
    for (int i = 0; !*loader && gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *text =
            segment.p_type == PT_INTERP
                ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE)
                : NULL;
        if (text)
            *loader = g_strndup(text->d_buf, text->d_size);
    }
    elf_end(elf);
    return is_elf;
}

static void visit_path(const char *path, int root, FileVisitor visit, void *context)
{
    g_autofree char *real = realpath(path, NULL);
    if (real)
        visit_file(real, (MappedFile){.file = {.root_fd = root, .path = real}}, visit, context);
}

void mapped_files_of_program(const char *path, FileVisitor visit, void *context)
{
    g_auto(Fd) root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* The loader finds $ORIGIN from the path that it is given. */
    g_autofree char *real = realpath(path, NULL), *loader = NULL, *list = NULL;
    Dl_info own;
    if (real && find_loader(real, &loader))
        visit_path(real, root, visit, context);
    else if (dladdr(gnu_get_libc_version(), &own))
        visit_path(own.dli_fname, root, visit, context);
    if (!loader || !g_spawn_sync(NULL, (char *[]){loader, "--list", real, NULL}, NULL,
                                 G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &list, NULL, NULL, NULL))
        return;

    /* "\tNAME => PATH (ADDRESS)", or without the name. */
    g_auto(GStrv) lines = g_strsplit(list, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *arrow = strstr(*line, " => "), *address = g_strrstr(*line, " (0x");
        if (!address)
            continue;
        *address = '\0';
        visit_path(arrow ? arrow + strlen(" => ") : g_strchug(*line), root, visit, context);
    }
}
