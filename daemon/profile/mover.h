/* Brings nodes of one profile into another, each with the frames and strings that it uses. */
#pragma once

#include "profile/profile_private.h"

typedef struct {
    uint32_t from, into;
} MovedNode;

typedef struct {
    Profile *into;
    const Profile *from;
    bool drops_lines;
    /* The target's id for each of the source's, or 0 until it is needed. */
    StringId *strings;
    FrameId *frames; /* plus one */
    /* The nodes down to the one that was moved last, each with its number in the target. */
    MovedNode *path;
    size_t depth, capacity;
} Mover;

Mover mover_make(Profile *into, const Profile *from);
void mover_clear(Mover *mover);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mover, mover_clear)

ServiceId mover_service(Mover *mover, ServiceId service);
/* The node is of the service that was moved last. Fastest in the tree's order. */
uint32_t mover_node(Mover *mover, uint32_t node);
/* The child of the target's `parent` for a frame of the source. */
uint32_t mover_child(Mover *mover, uint32_t parent, FrameId frame);
