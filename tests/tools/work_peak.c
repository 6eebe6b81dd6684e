/* Makes a large profile, works on it, and prints the peak of resident memory that this took, and
 * its bound.
 *
 *   work_peak SHAPE                  all that profile_work_bytes covers
 *   work_peak SHAPE FORMAT [FLAG]    a view with little room; FLAG is reverse, offcpu or a --by
 */
#include <stdio.h>

#include "../unit/made_up_window.h"
#include "../unit/random_profile.h"
#include "base/pages.h"
#include "format/pprof.h"
#include "profile/thin.h"
#include "report/view.h"
#include "tests/tools/peak.h"

#define VIEW_BYTES (6 * MIB)

static Profile *deep_profile(void)
{
    enum {
        DEPTH = 1000,
        STACKS = 5000
    };
    Profile *profile = profile_new(CAPTURE_COLUMNS, CPU_COLUMN_COUNT);
    ServiceId service = profile_intern_service(profile, "deep", NULL, 0);
    FrameId frames[DEPTH];
    for (unsigned i = 0; i < DEPTH + STACKS; i++) {
        frames[MIN(i, DEPTH - 1)] = function(profile, i, 1);
        if (i >= DEPTH)
            profile_add(profile, &(Sample){service, NULL, 0, frames, DEPTH, (int64_t[]){1, 1}});
    }
    return profile;
}

static Profile *large_profile(const char *shape)
{
    g_autofree char *prefix = g_strnfill(2100, 'x');
    if (g_str_equal(shape, "host"))
        return made_up_window((WindowSpec){.services = 10, .samples = 5000, .off_cpu = true});
    if (g_str_equal(shape, "names"))
        return made_up_window((WindowSpec){.services = 2, .samples = 2000, .prefix = prefix});
    if (g_str_equal(shape, "threads"))
        return random_profile((Shape){1, 20000, 20000, 80, false}, 1);
    if (g_str_equal(shape, "services"))
        return random_profile((Shape){10000, 4, 1, 2, true}, 1);
    g_assert_cmpstr(shape, ==, "deep");
    return deep_profile();
}

static void work_on(Profile *profile)
{
    profile_free(profile_copy(profile));
    profile_free(profile_thinned(profile, 0.9));
    g_autoptr(GBytes) file = pprof_encode_file(profile);
    profile_free(profile);
    profile_free(pprof_decode(file, NULL, NULL));
}

static size_t fixed_room(G_GNUC_UNUSED size_t wanted, G_GNUC_UNUSED void *context)
{
    return VIEW_BYTES;
}

static void show(Profile *profile, const char *format, char *flag)
{
    ViewOptions options = {.room = fixed_room};
    g_assert_true(view_parse_format(format, &options.format, NULL));
    if (g_strcmp0(flag, "reverse") == 0)
        options.reverse = true;
    else
        *(g_strcmp0(flag, "offcpu") == 0 ? &options.type : &options.by) = flag;
    g_autoptr(View) view = view_new(&options, NULL);
    view_add(view, profile);
    FILE *out = fopen("/dev/null", "we");
    g_assert_true(view_write(view, out, NULL));
    fclose(out);
}

static void measure_view(const char *shape, const char *format, char *flag)
{
    g_autoptr(Profile) small = random_profile((Shape){1, 10, 1, 5, false}, 1);
    show(small, format, flag);
    g_autoptr(Profile) profile = large_profile(shape);
    size_t base = reset_peak();
    show(profile, format, flag);
    printf("%zu %zu\n", status_bytes("VmHWM:") - base, (size_t)VIEW_BYTES);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >=, 2);
    pages_back_large_blocks();
    if (argc > 2) {
        measure_view(argv[1], argv[2], argv[3]);
        return 0;
    }
    /* Brings in the code's own pages. */
    work_on(random_profile((Shape){1, 10, 1, 5, false}, 1));

    size_t base = reset_peak();
    Profile *profile = large_profile(argv[1]);
    size_t bound = profile_work_bytes(profile);
    work_on(profile);
    printf("%zu %zu\n", status_bytes("VmHWM:") - base, bound);
    return 0;
}
