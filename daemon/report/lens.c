#include "report/lens.h"

#include <string.h>

#include "base/error.h"

/* What is known of one frame of the source; worked out when it is first met. */
typedef struct {
    FrameId id;    /* of the target, plus one, once a stack there has it */
    WaitRole role; /* where these are not waits, only its provenance */
    bool is_judged : 1, focused : 1, ignored : 1;
    bool erased : 1; /* renamed to nothing */
    bool is_nameless_native : 1, handles_memory : 1;
} Mapped;

struct Lens {
    GPtrArray *focus, *ignore, *renames; /* of GRegex */
    GPtrArray *replacements;             /* for each of `renames` */
    bool reverse, hides_internals;
    Detail detail;

    const Profile *from;
    Profile *into;
    WaitOptions waits;
    bool charges_callers;
    Mapped *frames;
    size_t frame_count;
    GArray *roles;
    GArray *picked; /* of size_t: the positions that the current stack keeps, in their new order */

    unsigned unseen;
    bool has_charged_scripts, has_charged_callers;
};

static bool compile(const char *flag, const char *pattern, GPtrArray *regexes, GError **error)
{
    if (!g_utf8_validate(pattern, -1, NULL))
        return fail_as(error, ERROR_USAGE, "%s: the expression is not valid UTF-8", flag);
    g_autoptr(GError) cause = NULL;
    GRegex *regex = g_regex_new(pattern, 0, 0, &cause);
    if (!regex)
        return fail_as(error, ERROR_USAGE, "%s: %s", flag, cause->message);
    g_ptr_array_add(regexes, regex);
    return true;
}

static bool compile_all(const char *flag, char **patterns, GPtrArray *regexes, GError **error)
{
    for (; patterns && *patterns; patterns++)
        if (!compile(flag, *patterns, regexes, error))
            return false;
    return true;
}

/* Splits at the last "=", since expressions have more use for one than names do. */
static bool add_rename(Lens *lens, const char *text, GError **error)
{
    const char *equals = strrchr(text, '=');
    if (!equals || equals == text || !g_utf8_validate(text, -1, NULL))
        return fail_as(error, ERROR_USAGE, "--rename: \"%s\" is not REGEX=TEXT", text);
    g_autoptr(GError) cause = NULL;
    if (!g_regex_check_replacement(equals + 1, NULL, &cause))
        return fail_as(error, ERROR_USAGE, "--rename: %s", cause->message);

    g_autofree char *pattern = g_strndup(text, equals - text);
    g_ptr_array_add(lens->replacements, g_strdup(equals + 1));
    return compile("--rename", pattern, lens->renames, error);
}

Lens *lens_new(const LensOptions *options, GError **error)
{
    g_autoptr(Lens) lens = g_new0(Lens, 1);
    lens->reverse = options->reverse;
    lens->detail = options->detail;
    lens->hides_internals = options->hides_internals;
    lens->picked = g_array_new(false, false, sizeof(size_t));
    lens->roles = g_array_new(false, false, sizeof(WaitRole));
    lens->replacements = g_ptr_array_new_with_free_func(g_free);
    lens->renames = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    lens->focus = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    lens->ignore = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);

    if (!compile_all("--focus", options->focus, lens->focus, error) ||
        !compile_all("--ignore", options->ignore, lens->ignore, error))
        return NULL;
    for (char **text = options->renames; text && *text; text++)
        if (!add_rename(lens, *text, error))
            return NULL;
    return g_steal_pointer(&lens);
}

void lens_free(Lens *lens)
{
    if (!lens)
        return;
    g_ptr_array_unref(lens->focus);
    g_ptr_array_unref(lens->ignore);
    g_ptr_array_unref(lens->renames);
    g_ptr_array_unref(lens->replacements);
    g_array_unref(lens->roles);
    g_array_unref(lens->picked);
    g_free(lens->frames);
    g_free(lens);
}

void lens_aim(Lens *lens, const Profile *from, Profile *into, WaitOptions waits, bool of_memory)
{
    lens->charges_callers = of_memory && lens->hides_internals;
    lens->from = from;
    lens->into = into;
    lens->waits = waits;
    g_free(lens->frames);
    lens->frame_count = profile_frame_count(from);
    lens->frames = g_new0(Mapped, lens->frame_count);
}

size_t lens_bytes(const Lens *lens)
{
    return lens->frame_count * sizeof(Mapped);
}

/* NULL where no rule applies. Empty matches do not count, or ".*" would match twice. */
static char *renamed(const Lens *lens, const char *name)
{
    char *result = NULL;
    for (size_t i = 0; i < lens->renames->len; i++) {
        const GRegex *pattern = lens->renames->pdata[i];
        if (!g_regex_match(pattern, name, G_REGEX_MATCH_NOTEMPTY, NULL))
            continue;
        char *next = g_regex_replace(pattern, name, -1, 0, lens->replacements->pdata[i],
                                     G_REGEX_MATCH_NOTEMPTY, NULL);
        if (!next)
            continue;
        g_free(result);
        name = result = next;
    }
    return result;
}

static bool matches(const GPtrArray *regexes, const char *name, const char *new_name)
{
    for (size_t i = 0; i < regexes->len; i++)
        if (g_regex_match(regexes->pdata[i], name, 0, NULL) ||
            (new_name && g_regex_match(regexes->pdata[i], new_name, 0, NULL)))
            return true;
    return false;
}

static Frame with_detail(Frame frame, Detail detail)
{
    if (detail == DETAIL_ALL)
        return frame;
    Frame less = {.function = frame.function, .kind = frame.kind, .unnamed = frame.unnamed};
    /* An offset means something only within one build. */
    if (frame.unnamed)
        less.build_id = frame.build_id;
    if (frame.unnamed || detail == DETAIL_ORIGINS || detail == DETAIL_LINES_IN_NAMES)
        less.module = frame.module;
    if (detail != DETAIL_NAMES)
        less.file = frame.file;
    if (detail >= DETAIL_LINES)
        less.line = frame.line;
    less.inlined = detail == DETAIL_LINES && frame.inlined;
    return less;
}

static void judge_frame(Lens *lens, FrameId id)
{
    Frame frame = profile_frame(lens->from, id);
    g_autofree char *name = renamed(lens, frame.function);
    Mapped *mapped = &lens->frames[id];
    mapped->is_judged = true;
    mapped->focused = matches(lens->focus, frame.function, name);
    mapped->ignored = matches(lens->ignore, frame.function, name);
    mapped->erased = name && !*name;
    mapped->is_nameless_native = frame.unnamed && frame.kind == FRAME_NATIVE && !name;
    mapped->handles_memory = lens->charges_callers && frame_handles_memory(&frame);
    if (lens->waits.are_waits)
        mapped->role = wait_role(&frame);
    else if (mapped->is_nameless_native || lens->charges_callers)
        mapped->role.provenance = frame_provenance(&frame);
    else
        mapped->role.provenance.is_script = frame_is_interpreted(frame.kind);
}

static FrameId bring_frame(Lens *lens, FrameId id)
{
    Frame frame = profile_frame(lens->from, id);
    g_autofree char *name = renamed(lens, frame.function);
    if (name) {
        frame.function = name;
        frame.system_name = NULL;
        frame.unnamed = false;
    }
    /* pprof joins an inlined frame to the one before it, which may now be any. */
    if (lens->detail == DETAIL_ALL && (lens->reverse || lens->renames->len))
        frame.inlined = false;
    frame = with_detail(frame, lens->detail);
    g_autofree char *with_line = NULL;
    if (lens->detail == DETAIL_LINES_IN_NAMES && frame.line) {
        frame.system_name = frame.function;
        frame.function = with_line =
            g_strdup_printf("%s (%s:%u)", frame.function, frame.file, frame.line);
    }
    return profile_intern_frame(lens->into, &frame);
}

static bool passes_filters(Lens *lens, const Sample *sample)
{
    if (!lens->focus->len && !lens->ignore->len && !lens->renames->len && !lens->waits.are_waits &&
        !lens->hides_internals)
        return true;
    bool focused = lens->focus->len == 0, ignored = false;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const Mapped *mapped = &lens->frames[sample->frames[i]];
        if (!mapped->is_judged)
            judge_frame(lens, sample->frames[i]);
        focused |= mapped->focused;
        ignored |= mapped->ignored;
    }
    return focused && !ignored;
}

static Wait read_wait(Lens *lens, const Sample *sample)
{
    WaitRole *roles = (WaitRole *)g_array_set_size(lens->roles, sample->frame_count)->data;
    for (size_t i = 0; i < sample->frame_count; i++)
        roles[i] = lens->frames[sample->frames[i]].role;
    Wait wait = wait_read(lens->from, sample, roles);
    lens->unseen |= wait.unseen;
    return wait;
}

static void pick_all(Lens *lens, size_t count)
{
    size_t *picked = (size_t *)g_array_set_size(lens->picked, count)->data;
    for (size_t i = 0; i < count; i++)
        picked[i] = lens->reverse ? count - 1 - i : i;
}

/* A stack that ended in such code ends in its last script function, which may then stand in it
 * twice, so that the named functions in between keep their totals. */
static void pick_without_internals(Lens *lens, const Sample *sample)
{
    size_t count = sample->frame_count, script = count, kept = 0;
    for (size_t i = 0; i < count; i++)
        if (lens->frames[sample->frames[i]].role.provenance.is_script)
            script = i;
    size_t *picked = (size_t *)g_array_set_size(lens->picked, count)->data;
    for (size_t i = 0; i < count; i++) {
        const Mapped *mapped = &lens->frames[sample->frames[i]];
        if (script == count || !mapped->is_nameless_native ||
            origin_in_stack(mapped->role.provenance, true) != ORIGIN_ENGINE) {
            picked[kept++] = i;
        } else if (i + 1 == count) {
            lens->has_charged_scripts = true;
            if (picked[kept - 1] != script)
                picked[kept++] = script;
        }
    }
    g_array_set_size(lens->picked, kept);
}

/* How many frames lead to the application's last, or else to the last that is nearest to that.
 * `main` is only the best where nothing else is known. */
static size_t count_callers(Lens *lens, const Sample *sample)
{
    bool has_scripts = false;
    for (size_t i = 0; i < sample->frame_count; i++)
        has_scripts |= lens->frames[sample->frames[i]].role.provenance.is_script;
    size_t count = sample->frame_count;
    Origin nearest = ORIGIN_PACKAGE;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const Mapped *mapped = &lens->frames[sample->frames[i]];
        Provenance provenance = mapped->role.provenance;
        Origin origin = origin_in_stack(provenance, has_scripts);
        if (mapped->handles_memory)
            break;
        if (origin <= nearest && provenance.is_script == has_scripts) {
            count = i + 1;
            nearest = provenance.is_launcher ? ORIGIN_PACKAGE : origin;
        }
    }
    lens->has_charged_callers |= count < sample->frame_count;
    return count;
}

static FrameId marker(Lens *lens, const char *name)
{
    return profile_intern_frame(lens->into, &(Frame){.function = name, .kind = FRAME_MARKER});
}

StackFate lens_map(Lens *lens, const Sample *sample, GArray *stack)
{
    if (!passes_filters(lens, sample))
        return STACK_FILTERED;
    Wait wait = lens->waits.are_waits ? read_wait(lens, sample) : (Wait){0};
    StackFate fate = lens->waits.tells_idle && wait.kind == WAIT_IDLE ? STACK_IDLE : STACK_KEPT;
    if (lens->waits.sites_only) {
        FrameId kind = marker(lens, WAIT_KIND_NAMES[wait.kind]);
        g_array_append_val(stack, kind);
        g_array_append_vals(g_array_set_size(lens->picked, 0), wait.site, wait.site_count);
    } else if (fate == STACK_IDLE) {
        return fate;
    } else if (lens->hides_internals) {
        Sample shown = *sample;
        if (lens->charges_callers)
            shown.frame_count = count_callers(lens, sample);
        pick_without_internals(lens, &shown);
    } else {
        pick_all(lens, sample->frame_count);
    }

    size_t start = stack->len, end = start;
    FrameId *ids = (FrameId *)g_array_set_size(stack, start + lens->picked->len + 1)->data;
    for (size_t i = 0; i < lens->picked->len; i++) {
        FrameId frame = sample->frames[g_array_index(lens->picked, size_t, i)];
        Mapped *mapped = &lens->frames[frame];
        if (mapped->erased)
            continue;
        if (!mapped->id)
            mapped->id = 1 + bring_frame(lens, frame);
        ids[end++] = mapped->id - 1;
    }
    if (end == start && lens->detail != DETAIL_ALL)
        ids[end++] = marker(lens, MARKER_NO_STACK);
    g_array_set_size(stack, end);
    return fate;
}

unsigned lens_unseen(const Lens *lens)
{
    return lens->unseen;
}

bool lens_has_charged_scripts(const Lens *lens)
{
    return lens->has_charged_scripts;
}

bool lens_has_charged_callers(const Lens *lens)
{
    return lens->has_charged_callers;
}

FrameId lens_scope(Lens *lens, const char *name)
{
    g_autofree char *valid = lens->renames->len ? g_utf8_make_valid(name, -1) : NULL;
    g_autofree char *new_name = valid ? renamed(lens, valid) : NULL;
    Frame frame = {.function = new_name && *new_name ? new_name : name, .kind = FRAME_SCOPE};
    return profile_intern_frame(lens->into, &frame);
}
