#include "capture/runtimes/runtimes.h"

#include "base/text.h"

extern const Runtime PYTHON_RUNTIME, PERF_MAP_RUNTIME, HOTSPOT_RUNTIME, V8_RUNTIME, PHP_RUNTIME,
    RUBY_RUNTIME, PERL_RUNTIME;

const Runtime *const RUNTIMES[RUNTIME_COUNT] = {
    [RUNTIME_PYTHON] = &PYTHON_RUNTIME,   [RUNTIME_PERF_MAP] = &PERF_MAP_RUNTIME,
    [RUNTIME_HOTSPOT] = &HOTSPOT_RUNTIME, [RUNTIME_V8] = &V8_RUNTIME,
    [RUNTIME_PHP] = &PHP_RUNTIME,         [RUNTIME_RUBY] = &RUBY_RUNTIME,
    [RUNTIME_PERL] = &PERL_RUNTIME,
};

struct Runtimes {
    void *states[RUNTIME_COUNT], *passes[RUNTIME_COUNT];
};

#define FOR_EACH(id) for (enum runtime id = RUNTIME_NONE + 1; (id) < RUNTIME_COUNT; (id)++)
#define FOR_EACH_FOLLOWER(id)                                                                      \
    FOR_EACH (id)                                                                                  \
        if (RUNTIMES[id]->follower)

bool runtime_is_likely_in(const char *path)
{
    FOR_EACH (id)
        if (RUNTIMES[id]->is_likely_in && RUNTIMES[id]->is_likely_in(path))
            return true;
    return false;
}

bool runtime_generates_code_in(const char *path, bool is_read)
{
    FOR_EACH (id)
        if (RUNTIMES[id]->generates_code_in && RUNTIMES[id]->generates_code_in(path, is_read))
            return true;
    return false;
}

char *runtime_explain_refusal(const char *path, const struct runtime_facts *facts)
{
    const Runtime *runtime = RUNTIMES[facts->runtime];
    g_autofree char *name = text_printable(path);
    return g_strdup_printf(
        "%s %s, so it shows native frames only.", name,
        facts->refusal == RUNTIME_NO_ROOM || !runtime->explain_refusal
            ? "came while " G_STRINGIFY(MAX_RUNTIME_FILES) " other interpreters were in use"
            : runtime->explain_refusal(facts->refusal));
}

/* A dictionary of its own for each, so that no program can crowd out the names of services. */
Runtimes *runtimes_new(const RuntimeSetup *setup)
{
    Runtimes *runtimes = g_new0(Runtimes, 1);
    FOR_EACH (id)
        runtimes->states[id] = RUNTIMES[id]->follower
                                   ? RUNTIMES[id]->follower->start(setup)
                                   : dictionary_new(ACCOUNT_CODE, setup->budget->epoch_texts);
    return runtimes;
}

void runtimes_free(Runtimes *runtimes)
{
    if (!runtimes)
        return;
    FOR_EACH (id)
        if (RUNTIMES[id]->follower)
            RUNTIMES[id]->follower->stop(runtimes->states[id]);
        else
            dictionary_free(runtimes->states[id]);
    g_free(runtimes);
}

void runtimes_take_message(Runtimes *runtimes, const struct message *message, size_t size)
{
    enum runtime id = message->type - MESSAGE_RUNTIME;
    if (RUNTIMES[id]->follower)
        RUNTIMES[id]->follower->take_message(runtimes->states[id], message);
    else
        dictionary_put_bytes(runtimes->states[id], message->id, message + 1,
                             size - sizeof(*message), message->epoch);
}

void runtimes_keep_frame(Runtimes *runtimes, uint64_t frame, uint32_t epoch)
{
    if (runtime_of_frame(frame)->code_table)
        dictionary_touch(runtimes->states[FRAME_TAG(frame)], FRAME_CODE(frame), epoch);
}

bool runtimes_are_crowded(Runtimes *runtimes)
{
    FOR_EACH (id)
        if (RUNTIMES[id]->follower ? RUNTIMES[id]->follower->is_crowded(runtimes->states[id])
                                   : dictionary_is_crowded(runtimes->states[id]))
            return true;
    return false;
}

void runtimes_finish_epoch(Runtimes *runtimes, uint32_t epoch)
{
    FOR_EACH (id)
        if (RUNTIMES[id]->follower)
            RUNTIMES[id]->follower->finish_epoch(runtimes->states[id], epoch);
        else
            dictionary_finish_epoch(runtimes->states[id], epoch);
}

void runtimes_close_unused(Runtimes *runtimes)
{
    FOR_EACH_FOLLOWER (id)
        RUNTIMES[id]->follower->close_unused(runtimes->states[id]);
}

void runtimes_list_tables(Runtimes *runtimes, GArray *tables)
{
    FOR_EACH (id) {
        const Runtime *runtime = RUNTIMES[id];
        if (runtime->follower) {
            runtime->follower->list_tables(runtimes->states[id], tables);
        } else {
            TableUse use =
                leased_table(runtime->code_table, runtime->code_memory_path,
                             dictionary_bytes(runtimes->states[id]), ACCOUNT_CODE, SIZE_MAX);
            g_array_append_val(tables, use);
        }
    }
}

bool runtimes_begin_pass(Runtimes *runtimes)
{
    bool any = false;
    FOR_EACH (id) {
        const ProcessFollower *follower = RUNTIMES[id]->follower;
        void *state = runtimes->states[id];
        runtimes->passes[id] = follower ? follower->begin_pass(state) : state;
        any |= follower && follower->has_processes(state);
    }
    return any;
}

void runtimes_note_stack(Runtimes *runtimes, const Stack *stack, const struct count_key *key)
{
    FOR_EACH_FOLLOWER (id)
        RUNTIMES[id]->follower->note_stack(runtimes->passes[id], stack, key);
}

const Stack *runtimes_rewrite_stack(Runtimes *runtimes, const Stack *stack,
                                    const struct count_key *key)
{
    FOR_EACH_FOLLOWER (id)
        stack = RUNTIMES[id]->follower->rewrite_stack(runtimes->passes[id], stack, key);
    return stack;
}

void runtimes_name(Runtimes *runtimes, const uint64_t *frames, size_t count, FrameSink *sink)
{
    runtime_of_frame(*frames)->name(runtimes->passes[FRAME_TAG(*frames)], frames, count, sink);
}

void runtimes_end_pass(Runtimes *runtimes)
{
    FOR_EACH_FOLLOWER (id)
        RUNTIMES[id]->follower->end_pass(runtimes->passes[id]);
}
