#include "symbolizer/runtimes/python/detect.h"

#include "symbolizer/runtimes/loop_code.h"
#include "symbolizer/runtimes/python/layouts.h"
#include "symbolizer/unwind/exports.h"

#define FINAL_RELEASE 0xf

typedef enum {
    ANY_VERSION,
    EVAL_LOOP,
    RUNTIME,
    VERSION,
    SINCE_3_9,
    SINCE_3_10,
    ONLY_IN_DEBUG_BUILDS,
    LANDMARK_COUNT,
} Landmark;

static const char *const NAMES[LANDMARK_COUNT] = {
    [ANY_VERSION] = "PyEval_EvalCode",
    [EVAL_LOOP] = "_PyEval_EvalFrameDefault",
    [RUNTIME] = "_PyRuntime",
    [VERSION] = "Py_Version",
    [SINCE_3_9] = "PyCMethod_New",
    [SINCE_3_10] = "Py_NewRef",
    [ONLY_IN_DEBUG_BUILDS] = "_Py_NegativeRefcount",
};

/* The address of one that the file does not define is 0. */
typedef GElf_Sym Landmarks[LANDMARK_COUNT];

/* An interpreter exports its symbols for the sake of extensions. The full table can be huge, so it
 * is read only where a section gives away one that does not. */
static void find_landmarks(const Image *image, Landmarks found)
{
    exports_find(image, SHT_DYNSYM, NAMES, LANDMARK_COUNT, found);
    if (!found[EVAL_LOOP].st_value && image_section(image, ".PyRuntime").bytes.left)
        exports_find(image, SHT_SYMTAB, NAMES, LANDMARK_COUNT, found);
}

/* 0 for all but final releases of 3.9 and later. Py_Version came with 3.11. */
static unsigned minor_version(const Image *image, const Landmarks found)
{
    if (!found[VERSION].st_value)
        return found[SINCE_3_10].st_value ? 10 : found[SINCE_3_9].st_value ? 9 : 0;
    uint32_t version = bytes_uint_at(image_at(image, found[VERSION].st_value), 0, 4);
    return version >> 24 == 3 && (version >> 4 & 0xf) == FINAL_RELEASE ? version >> 16 & 0xff : 0;
}

static enum python_refusal describe(const Image *image, const Landmarks found,
                                    struct runtime_facts *facts)
{
    struct python_build build = {0};
    Span loop = span_of(&found[EVAL_LOOP]);
    Bytes runtime = image_at(image, found[RUNTIME].st_value);
    if (found[ONLY_IN_DEBUG_BUILDS].st_value)
        return PYTHON_DEBUG_BUILD;
    g_auto(Spans) spans;
    spans_init(&spans, image);
    if (!found[RUNTIME].st_value ||
        !layout_find(minor_version(image, found), runtime, &build.layout) ||
        !loop_code_add(image, &spans, loop, facts->loop))
        return PYTHON_UNKNOWN_VERSION;

    build.runtime = loop_code_relative(image, loop, found[RUNTIME].st_value);
    memcpy(&facts->layout, &build, sizeof(build));
    return PYTHON_SUPPORTED;
}

bool python_detect(const Image *image, struct runtime_facts *facts)
{
    Landmarks found = {0};
    find_landmarks(image, found);
    if (found[ANY_VERSION].st_value)
        facts->refusal = describe(image, found, facts);
    return found[ANY_VERSION].st_value;
}
