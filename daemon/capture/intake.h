/* Puts the sampler's messages and counts where they belong. One segment is open; while an epoch
 * ends, the one before it is closing and takes what is still on its way. Not thread-safe. */
#pragma once

#include "capture/held_stacks.h"
#include "capture/jit/jit.h"
#include "capture/segment.h"
#include "capture/services.h"

/* The parts that both the intake and the namer work with. Each is thread-safe. */
typedef struct {
    Budget budget;
    Sampler *sampler;
    Files *files;
    RowPool *rows;
    Dictionary *dictionary;
    Dictionary *python_code; /* apart, so that no program can crowd out the names of services */
    Services *services;
    Jit *jit;
} Tables;

typedef struct {
    const Tables *tables;
    Segment *open;
    Segment *closing; /* or NULL */
    Segment *spare;   /* NULL while it is closing or being named */
    HeldStacks *held;
    uint64_t
        new_keys; /* in the kernel's counts, as far as the CPUs have told since the last drain */
} Intake;

Intake *intake_new(const Tables *tables, const char *spill_dir);
void intake_free(Intake *intake);

/* A MessageHandler. */
void intake_take_message(const struct message *message, size_t size, void *intake);
/* CountHandlers, for a slot that was counted in during the open epoch, during the closing one, and
 * just after it, while the waits that it left open were being counted. */
void intake_take_count(const struct count_key *key, const struct count *count, void *intake);
void intake_take_closing_count(const struct count_key *key, const struct count *count,
                               void *intake);
void intake_take_late_count(const struct count_key *key, const struct count *count, void *intake);

bool intake_counts_are_filling(const Intake *intake);
bool intake_is_crowded(const Intake *intake);

/* An epoch's end, in order: a new segment opens; the old one leaves; it comes back named. */
void intake_begin_closing(Intake *intake);
Segment *intake_finish_closing(Intake *intake);
void intake_recycle(Intake *intake, Segment *segment);
