/* Windows that look like a busy host's, without a sampler. Equal specs give equal windows. */
#pragma once

#include "base/units.h"
#include "profile/profile.h"

#define MADE_UP_PERIOD_NS (NS_PER_S / 49)
#define MADE_UP_FUNCTIONS 3000

typedef struct {
    int64_t start_ns, duration_ns; /* the start also seeds the stacks */
    unsigned services, samples;    /* samples for each service */
    unsigned max_depth;            /* 0 means 30 */
    bool off_cpu;
    const char *prefix; /* of the services' and functions' names; NULL means "service" */
} WindowSpec;

static FrameId made_up_frame(Profile *window, const char *service, unsigned function)
{
    char name[4096], file[64], module[64];
    g_snprintf(name, sizeof name, "%s::part_%u::step_%x", service, function % 61,
               function * 2654435761U >> 8);
    g_snprintf(file, sizeof file, "src/part_%u.c", function % 61);
    g_snprintf(module, sizeof module, "/usr/bin/%.40s", service);
    return profile_intern_frame(window,
                                &(Frame){.function = name,
                                         .file = file,
                                         .line = function % 997,
                                         .module = module,
                                         .build_id = "5eedc0de5eedc0de5eedc0de5eedc0de5eedc0de",
                                         .address = 0x1000 + function * 211});
}

/* Every function calls one callee mostly and three others seldom, so most stacks are new and a
 * few are hot. */
static void add_made_up_samples(Profile *window, const WindowSpec *spec, const char *name,
                                GRand *random)
{
    g_autofree char *unit = g_strconcat(name, ".service", NULL);
    ServiceId service = profile_intern_service(window, name, &(Label){"unit", unit}, 1);
    g_autofree FrameId *known = g_new0(FrameId, MADE_UP_FUNCTIONS);
    unsigned max_depth = spec->max_depth ?: 30;
    g_autofree FrameId *frames = g_new(FrameId, max_depth);

    for (unsigned i = 0; i < spec->samples; i++) {
        size_t depth = g_rand_int_range(random, max_depth / 3 + 1, max_depth + 1);
        for (size_t level = 0, function = 0; level < depth; level++) {
            if (!known[function])
                known[function] = 1 + made_up_frame(window, name, function);
            frames[level] = known[function] - 1;
            size_t callee = g_rand_int_range(random, 0, 16) ? 0 : g_rand_int_range(random, 1, 4);
            function = (function * 7 + 1 + callee * 379) % MADE_UP_FUNCTIONS;
        }
        Label scopes[] = {{SCOPE_PROCESS, "worker"}, {SCOPE_THREAD, i % 2 ? "odd" : "even"}};
        int64_t waits = i % 4 == 0;
        int64_t values[] = {1, MADE_UP_PERIOD_NS, waits, waits * NS_PER_MS, waits * NS_PER_MS};
        profile_add(window,
                    &(Sample){service, scopes, G_N_ELEMENTS(scopes), frames, depth, values});
    }
}

static Profile *made_up_window(WindowSpec spec)
{
    Profile *window =
        profile_new(CAPTURE_COLUMNS, spec.off_cpu ? COLUMN_LONGEST + 1 : CPU_COLUMN_COUNT);
    *profile_info(window) = (ProfileInfo){.start_ns = spec.start_ns,
                                          .duration_ns = spec.duration_ns,
                                          .period_ns = MADE_UP_PERIOD_NS,
                                          .hostname = "testhost"};
    g_autoptr(GRand) random = g_rand_new_with_seed(spec.start_ns / NS_PER_MS);
    for (unsigned i = 0; i < spec.services; i++) {
        g_autofree char *name = g_strdup_printf("%s%u", spec.prefix ?: "service", i);
        add_made_up_samples(window, &spec, name, random);
    }
    return window;
}
