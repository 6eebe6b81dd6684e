#include "capture/naming/culprit.h"

/* Each goes after a file's path, and ends in its remedy. */
static const char *const REASONS[ENDING_OVERFLOW] = {
    [ENDING_TABLE_NOT_LOADED] = "an unwind table was not loaded in time: if that goes on after a "
                                "program's start, raise memory in [limits]",
    [ENDING_NO_TABLE] = "it could not be opened or read when it was sampled: the log says why",
    [ENDING_NO_RULE] =
        "some of its code has neither unwind information nor a frame pointer: build it with "
        "-fasynchronous-unwind-tables, and give its assembly .cfi directives",
    [ENDING_UNSUPPORTED_RULE] = "its unwind information needs a register or an expression that "
                                "smolder does not follow: no setting helps, so please report it",
    [ENDING_WRONG_RULE] =
        "its unwind information leads to no caller: for assembly, correct its .cfi directives",
    [ENDING_UNREADABLE_STACK] = "the stack was not in memory where its unwind information points: "
                                "if the host swaps, give the program more memory",
    [ENDING_SHORT_COPY] =
        "the copy of a stack that was taken before its unwind table was loaded did not reach the "
        "root: this passes once the program has run for a moment",
    [ENDING_NOT_LENT] =
        "it was asleep before the capture, and its memory could not be read, or not within the "
        "limits on time and memory: capture fewer processes, with -p",
    [ENDING_UNKNOWN_CODE] = "it ran code that smolder could not find or step out of: \"smolder "
                            "status\" tells if the kernel refused a runtime",
    [ENDING_BROKEN_CHAIN] =
        "its interpreter's frames could not all be read, or matched with its native ones: please "
        "report it if that is more than a few samples",
    [ENDING_32_BIT] = "32-bit code is not unwound: run a 64-bit build",
    [ENDING_NOT_WALKED] = "no stack was taken, as for a cgroup's first sample under include or "
                          "exclude rules, and for a few waits: a capture misses the fewest",
};

static void clear(Culprit *culprit)
{
    g_free(culprit->path);
    g_free(culprit->unnamed_reason);
    g_free(culprit->own_reason);
}

void culprit_describe(Culprit *culprit, const char *path, const char *unnamed_reason,
                      enum ending ending, const char *own_reason)
{
    clear(culprit);
    *culprit = (Culprit){g_strdup(path), g_strdup(unnamed_reason), ending,
                         .own_reason = g_strdup(own_reason)};
}

void culprit_free(void *culprit)
{
    clear(culprit);
    g_free(culprit);
}

static const char *reason(const Culprit *culprit, enum ending ending)
{
    return ending == culprit->explained && culprit->own_reason ? culprit->own_reason
                                                               : REASONS[ending];
}

FrameId culprit_charge_walk(Culprit *culprit, enum ending ending, uint64_t samples,
                            Profile *profile)
{
    culprit->incomplete[ending] += samples;
    if (!culprit->markers[ending]) {
        g_autofree char *cause = g_strconcat(culprit->path, ": ", reason(culprit, ending), NULL);
        culprit->markers[ending] =
            1 +
            profile_intern_frame(profile, &(Frame){MARKER_INCOMPLETE, cause, .kind = FRAME_MARKER});
    }
    return culprit->markers[ending] - 1;
}

void culprit_report(Culprit *culprit, GArray *troubles)
{
    if (culprit->unnamed)
        troubles_add(troubles, culprit->path, culprit->unnamed_reason, culprit->unnamed, 0);
    for (enum ending ending = 0; ending < ENDING_OVERFLOW; ending++)
        if (culprit->incomplete[ending])
            troubles_add(troubles, culprit->path, reason(culprit, ending), 0,
                         culprit->incomplete[ending]);
    culprit->unnamed = 0;
    memset(culprit->incomplete, 0, sizeof(culprit->incomplete));
}
