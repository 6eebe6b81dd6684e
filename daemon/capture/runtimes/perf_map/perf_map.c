/* Generated code that a perf map or a jitdump file names: the step runtime of last resort. */
#include "capture/runtimes/perf_map/jit_frames.h"
#include "capture/runtimes/perf_map/tidy.h"
#include "capture/runtimes/runtime.h"

#define JIT_MODULE "[jit]"
#define ANONYMOUS_MODULE "[anon]"

typedef struct {
    Jit *jit;
    JitFrames *pass;
    size_t max_bytes, max_processes;
} PerfMaps;

static void *start(const RuntimeSetup *setup)
{
    Jit *jit = jit_new(setup->sampler, setup->budget, setup->may_attach, setup->timeout_ns);
    PerfMaps maps = {jit, jit_frames_new(jit), setup->budget->jit_index,
                     setup->budget->jit_processes};
    return g_memdup2(&maps, sizeof(maps));
}

static void stop(void *state)
{
    g_autofree PerfMaps *maps = state;
    jit_frames_free(maps->pass);
    jit_free(maps->jit);
}

static void take_message(void *maps, const struct message *message)
{
    jit_notice(((PerfMaps *)maps)->jit, message->id, message->epoch);
}

static bool is_crowded(void *maps)
{
    return jit_is_crowded(((PerfMaps *)maps)->jit);
}

static void finish_epoch(void *maps, uint32_t epoch)
{
    jit_finish_epoch(((PerfMaps *)maps)->jit, epoch);
}

static void close_unused(void *maps)
{
    jit_close_unused(((PerfMaps *)maps)->jit);
}

static void list_tables(void *state, GArray *tables)
{
    const PerfMaps *maps = state;
    JitUse use = jit_use(maps->jit);
    const TableUse uses[] = {
        leased_table("jit_index", "capture;JIT index", use.bytes, ACCOUNT_CODE, maps->max_bytes),
        {"jit_processes", "entries", use.processes, maps->max_processes, NULL},
    };
    g_array_append_vals(tables, uses, G_N_ELEMENTS(uses));
}

static bool has_processes(void *maps)
{
    return jit_use(((PerfMaps *)maps)->jit).processes;
}

static void note_stack(void *maps, const Stack *stack, const struct count_key *key)
{
    jit_frames_note(((PerfMaps *)maps)->pass, stack, key);
}

static const Stack *rewrite_stack(void *maps, const Stack *stack, const struct count_key *key)
{
    return jit_frames_number(((PerfMaps *)maps)->pass, stack, key);
}

static void end_pass(void *state)
{
    PerfMaps *maps = state;
    jit_frames_free(maps->pass);
    maps->pass = jit_frames_new(maps->jit);
}

/* The frames of one process. */
static void name(void *maps, const uint64_t *frames, size_t count, FrameSink *sink)
{
    const JitFrames *pass = ((PerfMaps *)maps)->pass;
    const SourceReport *report = jit_frames_report(pass, *frames);
    sink->blame(sink, report->title, report->unnamed_reason, report->incomplete_reason);
    for (size_t i = 0; i < count; i++) {
        const char *label = jit_frames_name(pass, frames[i]);
        g_auto(TidyName) tidy = tidy_name(label ?: ANONYMOUS_MODULE);
        sink->add(sink, i,
                  (Frame){tidy.function, .file = tidy.file, .line = tidy.line, .kind = FRAME_JIT,
                          .module = label ? JIT_MODULE : ANONYMOUS_MODULE, .unnamed = !label});
    }
}

/* Some compilers, .NET's among them, write code through one mapping of a memory file and run it
 * from another. .NET's assemblies hold code that its compiler made in advance. */
static bool generates_code_in(const char *path, bool is_read)
{
    return is_read ? g_str_has_prefix(path, "/memfd:") || g_str_has_suffix(path, ".dll")
                   : g_str_equal(path, "/memfd:doublemapper");
}

const Runtime PERF_MAP_RUNTIME = {
    .title = "generated code",
    .follower =
        &(const ProcessFollower){start, stop, take_message, is_crowded, finish_epoch, close_unused,
                                 list_tables, has_processes, note_stack, rewrite_stack, end_pass},
    .group_mask = ~0ULL << JIT_ADDRESS_BITS,
    .name = name,
    .generates_code_in = generates_code_in,
};
