#include "control/running_program.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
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

static void drop_deleted_suffix(char *path)
{
    if (g_str_has_suffix(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
}

static void prove_start_name(struct start_reader *start, int pid, const char *executable)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *line = NULL;
    FILE *maps = fopen(path, "re");
    for (size_t room = 0; maps && !start->is_proven && getline(&line, &room, maps) > 0;) {
        char *file = strchr(g_strchomp(line), '/'), permission;
        if (!file || sscanf(line, "%*s %*2c%c", &permission) != 1 || permission != 'x')
            continue;
        drop_deleted_suffix(file);
        union start_name name = {0};
        g_strlcpy(name.text, basename(file), sizeof(name));
        if (!g_str_equal(file, executable))
            start_meet_code(start, &name);
    }
    start_judge(start, maps && feof(maps));
    if (maps)
        fclose(maps);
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

    reader->block_address = NO_BLOCK;
    struct start_reader start;
    start_begin(&start, strtoull(fields[STAT_ARGUMENTS], NULL, 10),
                strtoull(fields[STAT_ARGUMENTS_END], NULL, 10),
                strtoull(fields[STAT_ENVIRONMENT_END], NULL, 10));
    for (int turn = 0; turn < START_MAX_TURNS; turn++) {
        char byte;
        if (!read_byte(reader, pid, start.at, &byte))
            return NONE;
        if (start_take(&start, byte))
            break;
    }
    if (start_needs_proof(&start))
        prove_start_name(&start, pid, executable);
    return start.name;
}

RunningProgram *program_reader_read(ProgramReader *reader, int pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path)
        return NULL;
    drop_deleted_suffix(path);

    RunningProgram *program = g_malloc(sizeof(*program) + strlen(path) + 1);
    program->started_as = read_start_name(reader, pid, path);
    memcpy(program->executable, path, strlen(path) + 1);
    return program;
}
