#include "profile/mover.h"

Mover mover_make(Profile *into, const Profile *from)
{
    return (Mover){
        .into = into,
        .from = from,
        .strings = g_new0(StringId, string_table_count(&from->strings)),
        .frames = g_new0(FrameId, from->frames.count + 1),
        .path = g_new(MovedNode, 1),
        .capacity = 1,
    };
}

void mover_clear(Mover *mover)
{
    g_free(mover->strings);
    g_free(mover->frames);
    g_free(mover->path);
}

static StringId move_string(Mover *mover, StringId id)
{
    if (id && !mover->strings[id])
        mover->strings[id] =
            string_table_intern(&mover->into->strings, string_table_at(&mover->from->strings, id));
    return mover->strings[id];
}

static FrameId move_frame(Mover *mover, FrameId id)
{
    FrameRecord record = *frame_record(mover->from, id);
    record.function = move_string(mover, record.function);
    record.system_name = move_string(mover, record.system_name);
    record.file = move_string(mover, record.file);
    record.module = move_string(mover, record.module);
    record.build_id = move_string(mover, record.build_id);
    if (mover->drops_lines) {
        record.address = record.unnamed ? record.address : 0;
        record.line = record.start_line = record.inlined = 0;
    }
    return table_intern(&mover->into->frames, &record);
}

uint32_t mover_child(Mover *mover, uint32_t parent, FrameId frame)
{
    if (!mover->frames[frame])
        mover->frames[frame] = 1 + move_frame(mover, frame);
    return trie_child(&mover->into->tree, parent, mover->frames[frame] - 1);
}

ServiceId mover_service(Mover *mover, ServiceId service)
{
    const Service *source = service_at(mover->from, service);
    ServiceId moved =
        profile_intern_service(mover->into, source->name, source->labels, source->label_count);
    mover->path[0] = (MovedNode){source->root, service_at(mover->into, moved)->root};
    mover->depth = 1;
    return moved;
}

/* A parent is numbered before its children, so the higher of two nodes is no ancestor of the other.
 * Leaves the path at the last node that leads to `node`, and returns how many more do. */
static size_t back_up(Mover *mover, uint32_t node)
{
    const TrieNode *nodes = mover->from->tree.nodes;
    size_t missing = 0;
    for (uint32_t last; (last = mover->path[mover->depth - 1].from) != node;) {
        if (last > node) {
            mover->depth--;
        } else {
            node = nodes[node].parent;
            missing++;
        }
    }
    return missing;
}

uint32_t mover_node(Mover *mover, uint32_t node)
{
    const TrieNode *nodes = mover->from->tree.nodes;
    size_t missing = back_up(mover, node), first = mover->depth;
    mover->depth += missing;
    if (mover->depth > mover->capacity) {
        mover->capacity = 2 * mover->depth;
        mover->path = g_renew(MovedNode, mover->path, mover->capacity);
    }
    MovedNode *path = mover->path;
    for (size_t i = mover->depth; i-- > first; node = nodes[node].parent)
        path[i].from = node;
    for (size_t i = first; i < mover->depth; i++)
        path[i].into = mover_child(mover, path[i - 1].into, nodes[path[i].from].key);
    return path[mover->depth - 1].into;
}
