/* What probes see: an allocator's blocks, and timed calls. bpf/kinds/blocks.h and calls.h say how
 * they are counted, and capture/probes/ places the probes. */
#include <inttypes.h>

#include "base/units.h"
#include "capture/kinds/kinds.h"

typedef enum {
    PROCESS_RUNS,
    PROCESS_HAS_NEW_IMAGE,
    PROCESS_HAS_ENDED,
} ProcessState;

static ProcessState state_of(const Settling *settling, const struct open_event *event)
{
    const GArray *all = settling->processes;
    ProcessState state = PROCESS_HAS_ENDED;
    for (guint i = 0; all && i < all->len && state != PROCESS_RUNS; i++) {
        const struct listed_process *process = &g_array_index(all, struct listed_process, i);
        if (process->image == event->image)
            state = PROCESS_RUNS;
        else if (process->pid == event->key.pid)
            state = PROCESS_HAS_NEW_IMAGE;
    }
    return !all || (int64_t)event->began_ns >= settling->began_ns ? PROCESS_RUNS : state;
}

static Fate settle_block(const Settling *settling, G_GNUC_UNUSED const struct open_key *place,
                         const struct open_event *event)
{
    ProcessState state = state_of(settling, event);
    bool is_block = event->key.kind == KIND_IN_USE;
    bool is_held = state == PROCESS_RUNS || (state == PROCESS_HAS_ENDED && event->outlasts_exit);
    return (Fate){settling->is_last || !is_held, is_block, (is_block && is_held) << KIND_IN_USE,
                  .count = {event->objects, event->bytes, 0}};
}

static Fate settle_call(const Settling *settling, G_GNUC_UNUSED const struct open_key *place,
                        const struct open_event *event)
{
    return (Fate){settling->is_last || state_of(settling, event) != PROCESS_RUNS,
                  .kinds = (event->key.kind == KIND_CALLS) << KIND_CALLS, .count.samples = 1};
}

/* The place in the path of the function that has the probe, or its length if there is none. */
static guint probed_at(const Profile *profile, const GArray *path)
{
    guint at = path->len;
    while (at > 0 && profile_frame(profile, g_array_index(path, FrameId, at - 1)).inlined)
        at--;
    return at && profile_frame(profile, g_array_index(path, FrameId, at - 1)).kind == FRAME_NATIVE
               ? at - 1
               : path->len;
}

static void end_at_caller(Profile *profile, G_GNUC_UNUSED const struct count_key *key, GArray *path,
                          G_GNUC_UNUSED guint kernel_at)
{
    g_array_set_size(path, probed_at(profile, path) ?: path->len);
}

static void end_at_function(Profile *profile, G_GNUC_UNUSED const struct count_key *key,
                            GArray *path, G_GNUC_UNUSED guint kernel_at)
{
    g_array_set_size(path, MIN(probed_at(profile, path) + 1, path->len));
}

static Label label_length(const struct count_key *key, char text[DETAIL_LABEL_BYTES])
{
    if (key->detail < FIRST_LENGTH_RANGE)
        return (Label){key->detail ? LABEL_LASTED : NULL,
                       key->detail == CALL_WITHOUT_ENTRY ? LASTED_NO_ENTRY : LASTED_NO_RETURN};
    g_snprintf(text, DETAIL_LABEL_BYTES, "%" PRIu64, (uint64_t)length_range_start(key->detail));
    return (Label){LABEL_LASTED, text};
}

const KindDriver BLOCKS_DRIVER = {PART_PROBES, .settle = settle_block,
                                  .mean_bytes[STREAM_BURST] = 32 * KIB,
                                  .finish_path = end_at_caller};
const KindDriver CALLS_DRIVER = {PART_PROBES, .settle = settle_call, .finish_path = end_at_function,
                                 .label = label_length};
