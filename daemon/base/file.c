#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"

static bool read_regular(const char *path, size_t max_bytes, struct stat *info, GString *text,
                         GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return fail_as(error, ERROR_NOT_FOUND, "cannot read %s: %s", path, g_strerror(ENOENT));
    if (fd < 0 || fstat(fd, info) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(info->st_mode))
        return fail(error, "cannot read %s: it is not a regular file", path);

    char block[4096];
    for (ssize_t got; (got = read(fd, block, sizeof(block))) != 0;) {
        if (got < 0)
            return fail_errno(error, "cannot read %s", path);
        if (text->len + got > max_bytes)
            return fail(error, "cannot read %s: it is larger than %zu bytes", path, max_bytes);
        g_string_append_len(text, block, got);
    }
    info->st_size = (off_t)text->len;
    return true;
}

char *file_read(const char *path, size_t max_bytes, struct stat *info, GError **error)
{
    GString *text = g_string_new(NULL);
    bool ok = read_regular(path, max_bytes, info ?: &(struct stat){0}, text, error);
    return g_string_free(text, !ok);
}

static int compare_names(const void *left, const void *right)
{
    return strcoll(*(char *const *)left, *(char *const *)right);
}

GStrv folder_list_some(const char *path, const char *glob, unsigned most, GError **error)
{
    DIR *folder = opendir(path);
    if (!folder && errno != ENOENT) {
        fail_errno(error, "cannot list %s", path);
        return NULL;
    }

    GPtrArray *names = g_ptr_array_new();
    for (const struct dirent *entry; folder && names->len < most && (entry = readdir(folder));)
        if (fnmatch(glob, entry->d_name, FNM_PERIOD) == 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    if (folder)
        closedir(folder);
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, false);
}

GStrv folder_list(const char *path, const char *glob, GError **error)
{
    return folder_list_some(path, glob, G_MAXUINT, error);
}
