#include "base/own_cost.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

/* In /proc/PID/stat, counted from the field after the name: utime, stime, cutime and cstime. */
#define FIRST_TIME_FIELD 11
#define TIME_FIELDS 4

enum {
    STATM_SIZE,
    STATM_RESIDENT,
    STATM_SHARED,
    STATM_DATA = 5,
};

/* The words of a file in /proc/PID, after the process's name where it has one. */
static GStrv read_fields(const char *pid, const char *file)
{
    g_autofree char *path = g_build_filename("/proc", pid, file, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return g_new0(char *, 1);
    const char *name_end = g_strrstr(text, ") ");
    return g_strsplit(name_end ? name_end + 2 : text, " ", -1);
}

static size_t field(GStrv fields, unsigned index)
{
    return index < g_strv_length(fields) ? g_ascii_strtoull(fields[index], NULL, 10) : 0;
}

static size_t anonymous_bytes(GStrv pages)
{
    return (field(pages, STATM_RESIDENT) - field(pages, STATM_SHARED)) * sysconf(_SC_PAGESIZE);
}

int process_memory_open(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

ProcessMemory process_memory_read(int fd)
{
    char text[256] = "", *rest = text;
    size_t bytes[STATM_DATA + 1] = {0}, page_bytes = sysconf(_SC_PAGESIZE);
    bool is_read = pread(fd, text, sizeof(text) - 1, 0) > 0;
    for (size_t i = 0; is_read && i < G_N_ELEMENTS(bytes); i++)
        bytes[i] = strtoull(rest, &rest, 10) * page_bytes;
    return (ProcessMemory){bytes[STATM_RESIDENT] - bytes[STATM_SHARED], bytes[STATM_DATA]};
}

ProcessCost process_cost(const char *pid_or_self)
{
    g_auto(GStrv) times = read_fields(pid_or_self, "stat");
    size_t ticks = 0;
    for (unsigned i = 0; i < TIME_FIELDS; i++)
        ticks += field(times, FIRST_TIME_FIELD + i);

    g_auto(GStrv) pages = read_fields(pid_or_self, "statm");
    size_t page_bytes = sysconf(_SC_PAGESIZE);
    g_autofree char *fd_folder = g_build_filename("/proc", pid_or_self, "fd", NULL);
    g_auto(GStrv) descriptors = folder_list(fd_folder, "*", NULL);
    return (ProcessCost){
        .cpu_seconds = (double)ticks / (double)sysconf(_SC_CLK_TCK),
        .resident_bytes = field(pages, STATM_RESIDENT) * page_bytes,
        .anonymous_bytes = anonymous_bytes(pages),
        .descriptors = descriptors ? g_strv_length(descriptors) : 0,
    };
}
