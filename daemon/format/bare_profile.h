/* Gathers the formats that hold only names and counts, folded text and tree bytes, into one profile
 * with one column. Its unit turns to millionths at the first count with a fraction. */
#pragma once

#include "profile/profile.h"

typedef struct {
    Profile *profile;
    FrameId *stack; /* the reader fills it; room for MAX_INPUT_DEPTH */
    GString *name;
    bool fractional;
    double total;
    size_t frames;
} BareProfile;

BareProfile bare_profile_make(void);
void bare_profile_clear(BareProfile *bare);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BareProfile, bare_profile_clear)

/* Puts the frame at `depth` of the stack. These fail on what is past a limit. */
bool bare_profile_set_frame(BareProfile *bare, size_t depth, const char *name, size_t length,
                            GError **error);
bool bare_profile_add(BareProfile *bare, size_t depth, int64_t whole, int64_t millionths,
                      GError **error);
