/* work_peak SHAPE: makes a large profile, does to it all that profile_work_bytes covers, and prints
 * the peak of resident memory that this took, and the bound. */
#include <stdio.h>

#include "../unit/made_up_window.h"
#include "../unit/random_profile.h"
#include "base/pages.h"
#include "format/pprof.h"
#include "profile/thin.h"
#include "tests/tools/peak.h"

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

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 2);
    pages_back_large_blocks();
    /* Brings in the code's own pages. */
    work_on(random_profile((Shape){1, 10, 1, 5, false}, 1));

    size_t base = reset_peak();
    Profile *profile = large_profile(argv[1]);
    size_t bound = profile_work_bytes(profile);
    work_on(profile);
    printf("%zu %zu\n", status_bytes("VmHWM:") - base, bound);
    return 0;
}
