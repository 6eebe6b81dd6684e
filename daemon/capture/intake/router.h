/* Puts the sampler's messages and counts where they belong. One epoch is open; while one
 * ends, the one before it is closing and takes what is still on its way. Not thread-safe. */
#pragma once

#include "capture/intake/held_stacks.h"
#include "capture/intake/raw_epoch.h"
#include "capture/intake/services.h"
#include "capture/runtimes/runtimes.h"

/* The parts that both the router and the namer work with. Each is thread-safe. */
typedef struct {
    Budget budget;
    Sampler *sampler;
    Files *files;
    RowPool *rows;
    Dictionary *dictionary;
    Services *services;
    Runtimes *runtimes;
} Tables;

typedef struct {
    const Tables *tables;
    RawEpoch *open;
    RawEpoch *closing; /* or NULL */
    RawEpoch *spare;   /* NULL while it is closing or being named */
    HeldStacks *held;
    uint64_t
        new_keys; /* in the kernel's counts, as far as the CPUs have told since the last drain */
} Router;

Router *router_new(const Tables *tables, const char *spill_dir);
void router_free(Router *router);

/* A MessageHandler. */
void router_take_message(const struct message *message, size_t size, void *router);
/* CountHandlers, for a slot that was counted in during the open epoch, during the closing one, and
 * just after it, while the events that it left open were being counted. */
void router_take_count(const struct count_key *key, const struct count *count, void *router);
void router_take_closing_count(const struct count_key *key, const struct count *count,
                               void *router);
void router_take_late_count(const struct count_key *key, const struct count *count, void *router);

bool router_counts_are_filling(const Router *router);
bool router_is_crowded(const Router *router);

/* An epoch's end, in order: a new one opens; the old one leaves; it comes back named. */
void router_begin_closing(Router *router);
RawEpoch *router_finish_closing(Router *router);
void router_recycle(Router *router, RawEpoch *raw);
