#include "symbolizer/runtimes/perl/detect.h"

#include "symbolizer/runtimes/loop_code.h"
#include "symbolizer/runtimes/perl/layout.h"
#include "symbolizer/unwind/exports.h"

#include "symbolizer/runtimes/perl/known_layouts.h"

#define MAX_OPTIONS_BYTES 4096

enum {
    LOOP,
    DEBUG_LOOP,
    REVISION,
    VERSION,
    OPTIONS,
    STATEMENT,
    STACK,
    LANDMARK_COUNT
};

static const char *const NAMES[LANDMARK_COUNT] = {
    [LOOP] = "Perl_runops_standard",
    [DEBUG_LOOP] = "Perl_runops_debug",
    [REVISION] = "PL_revision",
    [VERSION] = "PL_version",
    [OPTIONS] = "PL_bincompat_options",
    [STATEMENT] = "PL_curcop", /* these two only in a build with a single interpreter */
    [STACK] = "PL_curstackinfo",
};

static unsigned byte_at(const Image *image, const GElf_Sym *symbol)
{
    return bytes_uint_at(image_at(image, symbol->st_value), 0, 1);
}

/* A release without a row lies between two that are alike. Odd versions are no releases. */
static bool find_layout(unsigned version, struct perl_layout *layout)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN_LAYOUTS); i++) {
        *layout = KNOWN_LAYOUTS[i];
        if (layout->version >= version)
            return version >= KNOWN_LAYOUTS[0].version && version % 2 == 0;
    }
    return false;
}

static enum perl_refusal describe(const Image *image, const GElf_Sym *found,
                                  struct runtime_facts *facts)
{
    Bytes text = image_at(image, found[OPTIONS].st_value);
    const char *options = bytes_string(&text, MAX_OPTIONS_BYTES);
    struct perl_layout layout;
    if (!find_layout(byte_at(image, &found[REVISION]) * 100 + byte_at(image, &found[VERSION]),
                     &layout))
        return PERL_UNKNOWN_VERSION;
    layout.is_threaded = strstr(options, "USE_ITHREADS") != NULL;

    Span loop = span_of(&found[LOOP]);
    g_auto(Spans) spans;
    spans_init(&spans, image);
    if (strstr(options, "USE_LONG_DOUBLE") || strstr(options, "USE_QUADMATH") ||
        (!layout.is_threaded && !found[STACK].st_value) ||
        !loop_code_add(image, &spans, loop, facts->loop))
        return PERL_OTHER_BUILD;
    loop_code_add(image, &spans, span_of(&found[DEBUG_LOOP]), facts->loop);

    if (!layout.is_threaded) {
        layout.state_statement = loop_code_relative(image, loop, found[STATEMENT].st_value);
        layout.state_stack = loop_code_relative(image, loop, found[STACK].st_value);
    }
    memcpy(&facts->layout, &layout, sizeof(layout));
    return PERL_SUPPORTED;
}

bool perl_detect(const Image *image, struct runtime_facts *facts)
{
    GElf_Sym found[LANDMARK_COUNT] = {0};
    exports_find(image, SHT_DYNSYM, NAMES, LANDMARK_COUNT, found);
    if (!found[LOOP].st_value)
        return false;
    facts->refusal = describe(image, found, facts);
    return true;
}
