/* Whose code a frame is, so that a report can name the operator's own. */
#pragma once

#include "profile/profile.h"

/* From the application outwards. */
typedef enum {
    ORIGIN_APPLICATION, /* in doubt, this */
    ORIGIN_PACKAGE,     /* somebody else's library */
    ORIGIN_STANDARD,    /* the C library, or the standard library of a language */
    ORIGIN_ENGINE,      /* the native code of an interpreter, a virtual machine or an allocator */
    ORIGIN_KERNEL,
    ORIGIN_MARKER,
} Origin;

/* What the frame tells by itself. */
typedef struct {
    uint8_t origin;
    bool is_script : 1;
    bool in_executable : 1; /* native, and not in a shared library */
    bool is_launcher : 1;   /* such as `main`: it only starts what runs beneath it */
    bool unnamed : 1;
} Provenance;

Provenance frame_provenance(const Frame *frame);

/* Where a stack has script frames, those are the application, and the executable runs them. */
static inline Origin origin_in_stack(Provenance frame, bool has_scripts)
{
    if (!has_scripts || frame.is_script || frame.origin != ORIGIN_APPLICATION)
        return frame.origin;
    return frame.in_executable ? ORIGIN_ENGINE : ORIGIN_PACKAGE;
}

/* An allocator's entry, a wrapper of one, or what fills memory, wherever it is linked in. */
bool frame_handles_memory(const Frame *frame);

bool frames_share_package(const Frame *one, const Frame *other);

/* A list of globs. */
#define ANY_OF(...) ((const char *const[]){__VA_ARGS__, NULL})
bool name_is_among(const char *name, const char *const *globs);
/* As those lists have it: a native function is without its leading underscores. */
const char *frame_plain_name(const Frame *frame);
