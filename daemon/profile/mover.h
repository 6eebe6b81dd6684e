/* Brings nodes of one profile into another, each with the frames and strings that it uses. */
#pragma once

#include "profile/profile_private.h"

typedef struct {
    Profile *into;
    const Profile *from;
    bool drops_lines;
    /* The target's id for each of the source's, or 0 until it is needed. */
    StringId *strings;
    FrameId *frames; /* plus one */
    uint32_t *nodes;
    GArray *path;
} Mover;

Mover mover_make(Profile *into, const Profile *from);
void mover_clear(Mover *mover);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mover, mover_clear)

ServiceId mover_service(Mover *mover, ServiceId service);
/* The node's service must have been moved. */
uint32_t mover_node(Mover *mover, uint32_t node);
/* The child of the target's `parent` for a frame of the source. */
uint32_t mover_child(Mover *mover, uint32_t parent, FrameId frame);
