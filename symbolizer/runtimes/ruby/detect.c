#include "symbolizer/runtimes/ruby/detect.h"

#include "symbolizer/runtimes/loop_code.h"
#include "symbolizer/runtimes/ruby/layout.h"
#include "symbolizer/unwind/exports.h"

#include "symbolizer/runtimes/ruby/known_layouts.h"

/* vm_exec_core has about 20 kB. */
#define MIN_CORE_BYTES 8192
/* rb_iseq_eval_main has about 10. */
#define MAX_CALLEES 64

enum {
    VERSION,
    PROFILER,
    RUN_MAIN,
    LOOP,
    LANDMARK_COUNT
};

static const char *const NAMES[LANDMARK_COUNT] = {
    [VERSION] = "ruby_api_version",
    [PROFILER] = "rb_profile_frames",
    [RUN_MAIN] = "rb_iseq_eval_main",
    [LOOP] = "rb_vm_exec", /* up to 3.2 */
};

static bool find_layout(Bytes version, struct ruby_layout *layout)
{
    uint64_t number = bytes_uint_at(version, 0, 4) * 100 + bytes_uint_at(version, 4, 4);
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN_LAYOUTS); i++) {
        *layout = KNOWN_LAYOUTS[i];
        if (layout->version == number)
            return true;
    }
    return false;
}

static uint64_t size_of(Span span)
{
    return span.end - span.start;
}

/* Empty for a jump to the middle of a function. */
static Span callee_at(const Spans *spans, const GArray *transfers, guint index)
{
    uint64_t target = g_array_index(transfers, Transfer, index).target;
    Span callee = span_around(spans, target);
    return callee.start == target ? callee : (Span){0};
}

static Span largest_callee(const Image *image, const Spans *spans, Span function)
{
    g_autoptr(GArray) transfers = transfers_in(image, function);
    Span largest = {0};
    for (guint i = 0; i < transfers->len; i++)
        if (size_of(callee_at(spans, transfers, i)) > size_of(largest))
            largest = callee_at(spans, transfers, i);
    return largest;
}

/* vm_exec runs a group of frames, in the JIT's code or in vm_exec_core, which is far larger than
 * anything near it. */
static Span find_loop(const Image *image, const Spans *spans, const GElf_Sym *found)
{
    if (found[LOOP].st_value)
        return span_of(&found[LOOP]);
    g_autoptr(GArray) transfers = transfers_in(image, span_of(&found[RUN_MAIN]));
    Span loop = {0};
    uint64_t most = 0;
    for (guint i = 0; i < MIN(transfers->len, MAX_CALLEES); i++) {
        Span callee = callee_at(spans, transfers, i);
        uint64_t size = size_of(largest_callee(image, spans, callee));
        loop = size > most ? callee : loop;
        most = MAX(most, size);
    }
    return loop;
}

/* No symbol tells. In the file, the table is a known count and empty pointers. 0 in doubt. */
static uint64_t find_symbols(const Image *image, const struct ruby_layout *layout)
{
    const uint64_t start[] = {layout->symbols_at_start, 0, 0};
    Region data = image_section(image, ".data");
    Bytes match = bytes_find(data.bytes, start, sizeof(start));
    bool is_sure = match.at && !bytes_find(bytes_from(match, 1), start, sizeof(start)).at;
    return is_sure ? region_address(&data, match) : 0;
}

static struct code_range code_around(const Image *image, uint64_t address)
{
    for (const Segment *each = image->segments; each < image->segments + image->segment_count;
         each++)
        if (address - each->region.address < each->region.bytes.left)
            return (struct code_range){each->offset, each->offset + each->region.bytes.left};
    return (struct code_range){0};
}

static enum ruby_refusal describe(const Image *image, const GElf_Sym *found,
                                  struct runtime_facts *facts)
{
    struct ruby_layout layout;
    if (!find_layout(image_at(image, found[VERSION].st_value), &layout))
        return RUBY_UNKNOWN_VERSION;

    g_auto(Spans) spans;
    spans_init(&spans, image);
    Span loop = find_loop(image, &spans, found), core = largest_callee(image, &spans, loop);
    if (size_of(core) < MIN_CORE_BYTES || !loop_code_add(image, &spans, loop, facts->loop) ||
        !loop_code_add(image, &spans, core, facts->inner_loop))
        return RUBY_UNKNOWN_LOOP;

    /* Up to 3.2, the function that sends a message does so. */
    if (layout.version <= 302)
        facts->loop_helpers = code_around(image, loop.start);
    uint64_t symbols = find_symbols(image, &layout);
    layout.symbols = symbols ? loop_code_relative(image, loop, symbols) : 0;
    memcpy(&facts->layout, &layout, sizeof(layout));
    return RUBY_SUPPORTED;
}

bool ruby_detect(const Image *image, struct runtime_facts *facts)
{
    GElf_Sym found[LANDMARK_COUNT] = {0};
    exports_find(image, SHT_DYNSYM, NAMES, LANDMARK_COUNT, found);
    if (!found[VERSION].st_value || !found[PROFILER].st_value)
        return false;
    facts->refusal = describe(image, found, facts);
    return true;
}
