#include "cli/inputs.h"

#include <string.h>

#include "cli/progress.h"
#include "format/input.h"

static bool add_file(View *view, const char *path, BareProfile *bare, SymbolFolder *symbols,
                     GError **error)
{
    g_autoptr(GBytes) bytes = input_read(path, error);
    g_autoptr(Profile) profile = NULL;
    const char *name = g_str_equal(path, "-") ? "standard input" : path;
    if (!bytes || !input_decode(name, bytes, bare, &profile, error))
        return false;
    if (g_bytes_get_size(bytes) == 0)
        g_warning("%s is empty", name);
    if (!profile)
        return true;
    g_autoptr(Profile) named = symbols ? symbol_folder_name(symbols, profile) : NULL;
    view_add(view, named ? named : profile);
    return true;
}

bool inputs_add(View *view, char **paths, size_t count, SymbolFolder *symbols, GError **error)
{
    g_auto(BareProfile) bare = bare_profile_make();
    Progress progress = progress_start("Reading files");
    size_t done = 0;
    while (done < count && add_file(view, paths[done], &bare, symbols, error))
        progress_update(&progress, ++done, count);
    progress_end(&progress);
    if (done == count && bare.total > 0)
        view_add(view, bare.profile);
    return done == count;
}

void inputs_drop_separator(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i++) {
        if (g_str_equal(argv[i], "--")) {
            memmove(&argv[i], &argv[i + 1], (--*argc - i) * sizeof(*argv));
            return;
        }
    }
}
