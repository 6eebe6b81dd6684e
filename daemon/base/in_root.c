#include "base/in_root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/fd.h"

int open_root(const char *folder)
{
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int open_in_root(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* A path that leads to what `fd` has, if that is of the type; else NULL. */
static char *path_to(int fd, mode_t type)
{
    struct stat info;
    return fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) == type
               ? g_strdup_printf("/proc/self/fd/%d", fd)
               : NULL;
}

char *file_read_in_root(int root, const char *path, size_t max_bytes, struct stat *info)
{
    g_auto(Fd) fd = open_in_root(root, path);
    g_autofree char *file = path_to(fd, S_IFREG);
    return file ? file_read(file, max_bytes, info, NULL) : NULL;
}

GStrv folder_list_in_root(int root, const char *path, const char *glob)
{
    g_auto(Fd) fd = open_in_root(root, path);
    g_autofree char *folder = path_to(fd, S_IFDIR);
    return (folder ? folder_list(folder, glob, NULL) : NULL) ?: g_new0(char *, 1);
}

bool has_folder_in_root(int root, const char *path)
{
    g_auto(Fd) fd = open_in_root(root, path);
    g_autofree char *folder = path_to(fd, S_IFDIR);
    return folder;
}

char *link_read_in_root(int root, const char *folder, const char *name)
{
    g_auto(Fd) fd = open_in_root(root, folder);
    g_autofree char *parent = path_to(fd, S_IFDIR);
    g_autofree char *link = parent ? g_build_filename(parent, name, NULL) : NULL;
    return link ? g_file_read_link(link, NULL) : NULL;
}
