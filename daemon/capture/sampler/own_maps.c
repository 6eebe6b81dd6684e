#include "capture/sampler/own_maps.h"

#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"

GArray *own_maps_read(GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/self/maps", &text, NULL, error))
        return NULL;

    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(OwnMapping));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        /* START-END rwxp OFFSET DEVICE INODE PATH */
        char *at = *line;
        OwnMapping mapping = {.start = g_ascii_strtoull(at, &at, 16)};
        mapping.end = g_ascii_strtoull(at + 1, &at, 16);
        mapping.is_file_code = at[3] == 'x' && strchr(at, '/');
        mapping.is_vdso = g_str_has_suffix(at, " [vdso]");
        mapping.offset = g_ascii_strtoull(at + 5, NULL, 16);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

int own_maps_copy_vdso(void)
{
    g_autoptr(GArray) mappings = own_maps_read(NULL);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const OwnMapping *own = &g_array_index(mappings, OwnMapping, i);
        if (!own->is_vdso)
            continue;
        g_auto(Fd) fd = memfd_create("vdso", MFD_CLOEXEC);
        if (write(fd, (const void *)own->start, own->end - own->start) > 0)
            return g_steal_fd(&fd);
    }
    return -1;
}
