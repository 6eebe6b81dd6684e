/* One column of a profile as people read it: frames of the same name are one node, and scopes stand
 * above them. A flat array in depth-first order, each node's children sorted by name. Node 0 is the
 * root, named "all". Names are valid UTF-8, but may hold any character. */
#pragma once

#include "profile/footprint.h"

typedef struct {
    const char *name; /* equal names are equal pointers; never with "_[k]" */
    const char *file; /* "" if unknown */
    uint32_t line;
    FrameKind kind;
    bool inlined, unnamed;
    uint32_t parent; /* 0 for the root */
    uint32_t depth;  /* 0 for the root */
    uint32_t end;    /* the node's descendants are those after it and before this index */
    int64_t self, total;
    /* In a difference, the earlier profile's values, scaled to compare with `self` and `total`. A
     * node that only the earlier profile has is there, with a total of 0. */
    int64_t baseline_self, baseline_total;
    float doubt, total_doubt; /* in a difference: DIFFERENCE_DOUBT */
} CallNode;

typedef struct {
    CallNode *nodes;
    size_t count;
    bool has_baseline;
    bool pruned; /* some nodes went into `other` */
    GStringChunk *strings;
} CallTree;

typedef struct {
    size_t column;
    bool has_baseline;
    size_t baseline_column, doubt_column;
    size_t max_nodes; /* besides the root; 0 for no limit */
} CallTreeOptions;

/* Services are nodes where there are several; scope labels are left out. Where frames of one name
 * differ in file or line, the node has those of the heaviest. */
CallTree *call_tree_build(const Profile *profile, const CallTreeOptions *options);
/* At least the peak memory of building one and writing it in any format. */
size_t call_tree_bytes(const Footprint *footprint);
void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)
