#include "profile/mover.h"

Mover mover_make(Profile *into, const Profile *from)
{
    return (Mover){
        .into = into,
        .from = from,
        .strings = g_new0(StringId, string_table_count(&from->strings)),
        .frames = g_new0(FrameId, from->frames.count + 1),
        .nodes = g_new0(uint32_t, from->tree.count),
        .path = g_array_new(false, false, sizeof(uint32_t)),
    };
}

void mover_clear(Mover *mover)
{
    g_free(mover->strings);
    g_free(mover->frames);
    g_free(mover->nodes);
    g_array_unref(mover->path);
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
    mover->nodes[source->root] = service_at(mover->into, moved)->root;
    return moved;
}

uint32_t mover_node(Mover *mover, uint32_t node)
{
    const TrieNode *nodes = mover->from->tree.nodes;
    for (uint32_t above = node; !mover->nodes[above]; above = nodes[above].parent)
        g_array_append_val(mover->path, above);
    for (size_t i = mover->path->len; i-- > 0;) {
        uint32_t next = g_array_index(mover->path, uint32_t, i);
        mover->nodes[next] = mover_child(mover, mover->nodes[nodes[next].parent], nodes[next].key);
    }
    g_array_set_size(mover->path, 0);
    return mover->nodes[node];
}
