/* What the daemon knows of one runtime. See docs/internals/adding-a-runtime.md. */
#pragma once

#include "capture/sampler/dictionary.h"
#include "capture/sampler/sampler.h"
#include "capture/sampler/stack_store.h"
#include "profile/profile.h"

/* Takes the names of a group of frames. */
typedef struct FrameSink FrameSink;
struct FrameSink {
    /* For the group's frame with this index, which may get none, or several, outermost first. */
    void (*add)(FrameSink *sink, size_t index, Frame frame);
    /* Whom the group's unnamed frames and failed walks are charged to, and why. Each reason has
     * its remedy; the second is for code that cannot be stepped out of, or NULL. */
    void (*blame)(FrameSink *sink, const char *title, const char *unnamed, const char *no_rule);
};

typedef struct {
    Sampler *sampler;
    const Budget *budget;
    int64_t timeout_ns; /* for the files of one process */
} RuntimeSetup;

/* For a runtime whose frames mean something only with their process, which it must follow. */
typedef struct {
    void *(*start)(const RuntimeSetup *setup);
    void (*stop)(void *state);
    /* Any thread may call these six, which must not wait. */
    void (*take_message)(void *state, const struct message *message);
    bool (*is_crowded)(void *state); /* so that the epoch should end early */
    void (*finish_epoch)(void *state, uint32_t epoch);
    void (*close_unused)(void *state);
    void (*list_tables)(void *state, GArray *tables); /* of TableUse */
    bool (*has_processes)(void *state);
    /* A pass of naming notes each user stack, then has each rewritten so that its frames stand by
     * themselves, and ends. A rewritten one is valid until the next. */
    void *(*begin_pass)(void *state);
    void (*note_stack)(void *pass, const Stack *stack, const struct count_key *key);
    const Stack *(*rewrite_stack)(void *pass, const Stack *stack, const struct count_key *key);
    void (*end_pass)(void *pass);
} ProcessFollower;

/* How a chain runtime's groups of frames and the calls of its loop can differ in number. */
typedef enum {
    CHAIN_LINKS_EARLY = 1 << 0, /* a group's first frame is in the list before its loop is called */
    CHAIN_LINKS_MANY = 1 << 1,  /* and so can all of a group that is resumed */
    CHAIN_LOOP_RESTARTS = 1 << 2, /* the loop may go on in another, through a function or two */
    CHAIN_SHARES_STACK = 1 << 3,  /* a fiber has a list of its own, on its parent's native stack */
} ChainHabits;

typedef struct {
    const char *title; /* for "the walker for ..." */
    bool is_chain;     /* its frames are read from a list of its own, and spliced in */
    ChainHabits habits;

    /* Its state is either a Dictionary of the code objects that its walker sends, whose name in
     * `status` and place in a MemoryReport these are, or else its follower's. */
    const char *code_table, *code_memory_path;
    const ProcessFollower *follower;

    /* Frames that agree in these bits are a group, and are named together. `state` is the
     * dictionary, or the follower's pass. */
    uint64_t group_mask;
    void (*name)(void *state, const uint64_t *frames, size_t count, FrameSink *sink);

    /* The rest may be NULL. */
    const char *(*explain_refusal)(uint32_t refusal); /* goes after the file's path */
    bool (*is_likely_in)(const char *path);           /* so that the file is read first */
    /* Whether such a file only backs generated code: before it is read, or once it is no ELF. */
    bool (*generates_code_in)(const char *path, bool is_read);
} Runtime;
