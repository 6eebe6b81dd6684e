#include "cli/capture_output.h"

#include <unistd.h>

#include "base/fd.h"
#include "format/pprof.h"

static char *save_in_temporary_file(const Profile *capture, GError **error)
{
    g_autofree char *path = NULL;
    g_auto(Fd) fd = g_file_open_tmp("smolder-XXXXXX.pb.gz", &path, error);
    if (fd < 0)
        return NULL;
    g_autoptr(GBytes) packed = pprof_encode_file(capture);
    if (g_file_set_contents_full(path, g_bytes_get_data(packed, NULL),
                                 (gssize)g_bytes_get_size(packed), G_FILE_SET_CONTENTS_CONSISTENT,
                                 0600, error))
        return g_steal_pointer(&path);
    unlink(path);
    return NULL;
}

bool capture_output_write(const ViewFlags *flags, View *view, Profile *capture, GError **error)
{
    g_autoptr(GError) cause = NULL;
    view_add(view, capture);
    if (view_flags_write(flags, view, &cause))
        return true;

    if (profile_service_count(capture) > 0) {
        ProfileInfo *info = profile_info(capture);
        g_strlcpy(info->default_type, flags->options.type ?: "", sizeof(info->default_type));
        g_autoptr(GError) saving = NULL;
        g_autofree char *path = save_in_temporary_file(capture, &saving);
        if (path)
            g_message("the capture is kept. Read it with: smolder view %s", path);
        else
            g_message("cannot keep the capture: %s", saving->message);
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
