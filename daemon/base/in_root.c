#include "base/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/fd.h"

/* No link leads out of it, so it needs no openat2, which a service's sandbox may refuse. */
#define OWN_ROOT AT_FDCWD
#define MAX_NAMES 64

int open_root(const char *folder)
{
    return g_str_equal(folder, "/") ? OWN_ROOT : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int open_in_root(int root, const char *path)
{
    g_autofree char *absolute = g_strconcat("/", path, NULL);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return root == OWN_ROOT ? open(absolute, O_PATH | O_CLOEXEC)
                            : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

bool can_open_in_roots(void)
{
    return open_in_root(-1, ".") < 0 && errno == EBADF;
}

/* A path that leads to what `fd` has, if that is of the type and the owner; else NULL. */
static char *path_to(int fd, mode_t type, uid_t owner)
{
    struct stat info;
    return fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) == type &&
                   (owner == ANY_OWNER || info.st_uid == owner)
               ? g_strdup_printf("/proc/self/fd/%d", fd)
               : NULL;
}

char *file_read_in_root(int root, const char *path, size_t max_bytes, uid_t owner)
{
    g_auto(Fd) fd = open_in_root(root, path);
    g_autofree char *file = path_to(fd, S_IFREG, owner);
    return file ? file_read(file, max_bytes, NULL, NULL) : NULL;
}

GStrv folder_list_in_root(int root, const char *path, const char *glob)
{
    g_auto(Fd) fd = open_in_root(root, path);
    g_autofree char *folder = path_to(fd, S_IFDIR, ANY_OWNER);
    return (folder ? folder_list_some(folder, glob, MAX_NAMES, NULL) : NULL) ?: g_new0(char *, 1);
}

bool has_folder_in_root(int root, const char *path)
{
    g_auto(Fd) fd = open_in_root(root, path);
    g_autofree char *folder = path_to(fd, S_IFDIR, ANY_OWNER);
    return folder;
}

char *link_read_in_root(int root, const char *folder, const char *name)
{
    g_auto(Fd) fd = open_in_root(root, folder);
    g_autofree char *parent = path_to(fd, S_IFDIR, ANY_OWNER);
    g_autofree char *link = parent ? g_build_filename(parent, name, NULL) : NULL;
    return link ? g_file_read_link(link, NULL) : NULL;
}
