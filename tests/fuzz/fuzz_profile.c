// Any bytes give an error, or a profile that every format can show and that pprof carries whole.
// Covers: daemon/report/*.c daemon/format/*.c daemon/profile/*.c
#include <stdlib.h>

#include "format/input.h"
#include "format/pprof.h"
#include "profile/thin.h"
#include "report/diff.h"

static void show(Profile *profile, ViewOptions options, FILE *out)
{
    g_autoptr(View) view = view_new(&options, NULL);
    view_add(view, profile);
    view_add(view, profile);
    view_write(view, out, NULL);

    options.for_diff = true;
    g_autoptr(View) before = view_new(&options, NULL);
    g_autoptr(View) after = view_new(&options, NULL);
    g_autoptr(Profile) thinned = profile_thinned(profile, 0.5);
    view_add(before, profile);
    view_add(after, thinned);
    diff_write(before, after, out, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_auto(BareProfile) bare = bare_profile_make();
    g_autoptr(Profile) decoded = NULL;
    g_autoptr(GError) error = NULL;
    Differences differences = {.before = bare_profile_make()};
    bool is_decoded = input_decode("input", bytes, &bare, &differences, &decoded, &error);
    bare_profile_clear(&differences.before);
    if (!is_decoded) {
        g_assert_nonnull(error);
        return 0;
    }
    Profile *profile = decoded ? decoded : bare.profile;
    g_autoptr(GBytes) encoded = pprof_encode(profile, NULL);
    g_autoptr(Profile) again = pprof_decode(encoded, NULL, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(profile_ledger(again).taken, ==, profile_ledger(profile).taken);

    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    /* The input's length chooses the view, so that the input itself stays a plain file. */
    ViewOptions options = {
        .format = size % (FORMAT_HTML + 1),
        .reverse = size & 1,
        .max_nodes = size & 2 ? 3 : 0,
        .by = size & 4 ? "service" : NULL,
    };
    show(profile, options, out);
    fclose(out);
    free(text);
    return 0;
}
