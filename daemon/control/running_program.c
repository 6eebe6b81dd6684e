#include "control/running_program.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "capture/kinds/memory_reader.h"

#define DELETED_SUFFIX " (deleted)"
#define BLOCK_BYTES 1024
#define NO_BLOCK 1

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
    STAT_ARGUMENTS = 45,
    STAT_ARGUMENTS_END = 46,
    STAT_ENVIRONMENT_END = 48,
};

struct ProgramReader {
    MemoryReader *memory; /* or NULL */
    char *block;
    uint64_t block_address;
};

ProgramReader *program_reader_new(void)
{
    ProgramReader *reader = g_new0(ProgramReader, 1);
    size_t bytes = BLOCK_BYTES;
    reader->memory = memory_reader_new(&bytes, &reader->block);
    if (bytes < BLOCK_BYTES)
        g_clear_pointer(&reader->memory, memory_reader_free);
    return reader;
}

void program_reader_free(ProgramReader *reader)
{
    memory_reader_free(reader->memory);
    g_free(reader);
}

static bool read_byte(ProgramReader *reader, int pid, uint64_t address, char *byte)
{
    uint64_t block = address - address % BLOCK_BYTES;
    if (!reader->memory)
        return false;
    if (block != reader->block_address) {
        ssize_t size = memory_reader_copy(reader->memory, 0, pid, block, BLOCK_BYTES);
        if (size < 0 && errno == ETIMEDOUT)
            g_clear_pointer(&reader->memory, memory_reader_free);
        if (size != BLOCK_BYTES)
            return false;
    }
    reader->block_address = block;
    *byte = reader->block[address - block];
    return true;
}

static union start_name read_start_name(ProgramReader *reader, int pid, const char *executable)
{
    static const union start_name NONE;
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !strrchr(text, ')'))
        return NONE;
    g_auto(GStrv) fields = g_strsplit(g_strchug(strrchr(text, ')') + 1), " ", -1);
    if (g_strv_length(fields) <= STAT_ENVIRONMENT_END)
        return NONE;

    uint64_t end = strtoull(fields[STAT_ARGUMENTS_END], NULL, 10);
    char file[START_HEAD_BYTES] = {0}, last[2], byte;
    g_strlcpy(file, basename(executable), sizeof(file));
    reader->block_address = NO_BLOCK;
    if (!read_byte(reader, pid, end - 2, &last[0]) || !read_byte(reader, pid, end - 1, &last[1]))
        return NONE;

    struct start_reader start;
    start_begin(&start, file, strtoull(fields[STAT_ARGUMENTS], NULL, 10), end,
                strtoull(fields[STAT_ENVIRONMENT_END], NULL, 10), last);
    for (int turn = 0; turn < START_MAX_TURNS; turn++) {
        if (!read_byte(reader, pid, start.at, &byte))
            return NONE;
        if (start_take(&start, byte))
            break;
    }
    return start.name;
}

RunningProgram *program_reader_read(ProgramReader *reader, int pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path)
        return NULL;
    if (g_str_has_suffix(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';

    RunningProgram *program = g_malloc(sizeof(*program) + strlen(path) + 1);
    program->started_as = read_start_name(reader, pid, path);
    memcpy(program->executable, path, strlen(path) + 1);
    return program;
}
