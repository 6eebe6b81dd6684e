/* Turns the sampler's frames into a profile's, asking about each file once. Not thread-safe. */
#pragma once

#include "capture/intake/router.h"
#include "capture/naming/kernel_names.h"
#include "capture/naming/symbol_reader.h"
#include "capture/naming/troubles.h"

/* What outlasts one profile. */
typedef struct {
    const Tables *tables;
    SymbolReader *symbols;
    KernelNames *kernel;
    GArray *troubles;
} NameSources;

typedef struct FrameNames FrameNames;

FrameNames *frame_names_new(const NameSources *sources);
void frame_names_free(FrameNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameNames, frame_names_free)

/* Between passes: the names for a copy of the profile, with ids as profile_thinned_mapping gives
 * them. Those whose frames the copy lacks are left out. Afterwards `names` can only be freed. */
FrameNames *frame_names_moved(FrameNames *names, const FrameId *new_ids);

/* In a pass, first every stack is wanted, then all are resolved, then each can be appended. Later
 * passes, which must be for the same profile, ask only about what is new. */
void frame_names_want(FrameNames *names, const Stack *stack);
/* The frames that this pass wants so far. */
size_t frame_names_wanted(const FrameNames *names);
/* Asks `has_room` after every few frames. Once that says no it returns false, and `names` is of no
 * use.
 */
bool frame_names_resolve(FrameNames *names, Profile *profile, bool (*has_room)(void *context),
                         void *context);
/* The marker for an incomplete stack. `samples` are charged to the file in which the walk failed,
 * or if it has no frame to the program, which has this id and path. */
FrameId frame_names_blame(FrameNames *names, const Stack *stack, uint64_t program,
                          const char *program_path, uint64_t samples);
/* Appends FrameIds to `path`, root first. The files that left it unnamed are charged `samples`.
 * Returns whether it is complete, which may be less than its walk has thought. */
bool frame_names_append(FrameNames *names, const Stack *stack, uint64_t samples, GArray *path);
/* Passes on to the troubles what the files have cost. */
void frame_names_end_pass(FrameNames *names);
bool frame_names_are_reusable(const FrameNames *names);
size_t frame_names_bytes(const FrameNames *names);
