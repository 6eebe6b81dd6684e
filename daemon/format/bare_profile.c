#include "format/bare_profile.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "format/input_limits.h"
#include "format/quantity.h"

BareProfile bare_profile_make(void)
{
    Profile *profile = profile_new(&CAPTURE_COLUMNS[COLUMN_SAMPLES], 1);
    profile_info(profile)->foreign = true;
    profile_intern_service(profile, "", NULL, 0);
    return (BareProfile){
        .profile = profile,
        .stack = g_new(FrameId, MAX_INPUT_DEPTH),
        .name = g_string_new(NULL),
    };
}

void bare_profile_clear(BareProfile *bare)
{
    g_clear_pointer(&bare->profile, profile_free);
    g_clear_pointer(&bare->stack, g_free);
    if (bare->name)
        g_string_free(g_steal_pointer(&bare->name), true);
}

static bool ends_with(const GString *name, const char *suffix)
{
    size_t length = strlen(suffix);
    return name->len > length && memcmp(name->str + name->len - length, suffix, length) == 0;
}

/* Takes the kernel's suffix off. The JIT's stays, since nothing would write it back. */
static FrameKind read_kind(GString *name)
{
    if (ends_with(name, KERNEL_SUFFIX)) {
        g_string_truncate(name, name->len - strlen(KERNEL_SUFFIX));
        return FRAME_KERNEL;
    }
    if (ends_with(name, "_[j]") || ends_with(name, "_[i]"))
        return FRAME_JIT;
    bool is_marker = name->str[0] == '[' &&
                     (name_is_root_marker(name->str) || g_str_equal(name->str, MARKER_PREEMPTED));
    return is_marker ? FRAME_MARKER : FRAME_NATIVE;
}

bool bare_profile_set_frame(BareProfile *bare, size_t depth, const char *name, size_t length,
                            GError **error)
{
    if (depth >= MAX_INPUT_DEPTH)
        return fail(error, "a stack is deeper than the limit of %d frames", MAX_INPUT_DEPTH);
    if (length > MAX_INPUT_NAME_BYTES)
        return fail(error, "a name is longer than the limit of %d bytes", MAX_INPUT_NAME_BYTES);
    g_string_append_len(g_string_truncate(bare->name, 0), name, (gssize)length);
    Frame frame = {.kind = read_kind(bare->name)};
    frame.function = length ? bare->name->str : "[unknown]";
    bare->stack[depth] = profile_intern_frame(bare->profile, &frame);
    return true;
}

bool bare_profile_add(BareProfile *bare, size_t depth, int64_t whole, int64_t millionths,
                      GError **error)
{
    if ((bare->frames += depth) > MAX_INPUT_FRAMES)
        return fail(error, "the stacks hold more than the limit of %u frames", MAX_INPUT_FRAMES);
    bool fractional = bare->fractional || millionths;
    bare->total += fabs((double)whole) + fabs((double)millionths) / MILLION;
    if (bare->total * (fractional ? MILLION : 1) > MAX_INPUT_TOTAL)
        return fail(error, "the values add up to more than the limit of 2^62%s",
                    fractional ? " millionths" : "");

    if (fractional && !bare->fractional)
        profile_rescale(bare->profile, 0, MILLION, UNIT_MILLIONTHS);
    bare->fractional = fractional;
    int64_t value = fractional ? whole * MILLION + millionths : whole;
    profile_add(bare->profile,
                &(Sample){.frames = bare->stack, .frame_count = depth, .values = &value});
    return true;
}
