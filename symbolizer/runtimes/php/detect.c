#include "symbolizer/runtimes/php/detect.h"

#include "symbolizer/runtimes/loop_code.h"
#include "symbolizer/runtimes/php/layout.h"
#include "symbolizer/unwind/exports.h"

#include "symbolizer/runtimes/php/known_layouts.h"

/* A loop that calls each instruction's handler has about 100 bytes. One that has them inside it
 * jumps to the JIT's code as it does to them. */
#define HYBRID_LOOP_BYTES 4096

enum {
    LOOP,
    GLOBALS,
    COMPILER,
    LANDMARK_COUNT
};

static const char *const NAMES[LANDMARK_COUNT] = {
    [LOOP] = "execute_ex",
    [GLOBALS] = "executor_globals",
    [COMPILER] = "zend_compile_file",
};

static bool has_text(const Image *image, const char *text, size_t bytes)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (bytes_find(image->segments[i].region.bytes, text, bytes).at)
            return true;
    return false;
}

/* Each module has a build's id, such as "API20220829,NTS". */
static enum php_refusal find_layout(const Image *image, struct php_layout *layout)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN_LAYOUTS); i++) {
        *layout = KNOWN_LAYOUTS[i];
        g_autofree char *id = g_strdup_printf("API%u,NTS", layout->api);
        if (has_text(image, id, strlen(id) - strlen("NTS")))
            return has_text(image, id, strlen(id) + 1) ? PHP_SUPPORTED : PHP_OTHER_BUILD;
    }
    return PHP_UNKNOWN_VERSION;
}

/* In the middle, where the loop has surely set up its frame. */
static uint32_t find_jit_place(const Image *image, Span loop)
{
    g_autoptr(GArray) transfers = transfers_in(image, loop);
    for (guint i = transfers->len / 2; i < transfers->len; i++)
        if (g_array_index(transfers, Transfer, i).is_call)
            return image_code_offset(image, g_array_index(transfers, Transfer, i).next);
    return 0;
}

static enum php_refusal describe(const Image *image, const GElf_Sym *found,
                                 struct runtime_facts *facts)
{
    struct php_layout layout;
    enum php_refusal refusal = find_layout(image, &layout);
    if (refusal)
        return refusal;

    Span loop = span_of(&found[LOOP]);
    g_auto(Spans) spans;
    spans_init(&spans, image);
    if (!found[GLOBALS].st_value || !loop_code_add(image, &spans, loop, facts->loop))
        return PHP_OTHER_BUILD;
    layout.globals = loop_code_relative(image, loop, found[GLOBALS].st_value);
    layout.jit_place = found[LOOP].st_size > HYBRID_LOOP_BYTES ? find_jit_place(image, loop) : 0;
    memcpy(&facts->layout, &layout, sizeof(layout));
    return PHP_SUPPORTED;
}

bool php_detect(const Image *image, struct runtime_facts *facts)
{
    GElf_Sym found[LANDMARK_COUNT] = {0};
    exports_find(image, SHT_DYNSYM, NAMES, LANDMARK_COUNT, found);
    if (!found[LOOP].st_value || !found[COMPILER].st_value)
        return false;
    facts->refusal = describe(image, found, facts);
    return true;
}
