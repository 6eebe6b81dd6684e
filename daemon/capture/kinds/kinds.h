/* The capture's one door to the kinds of profile. See docs/internals/adding-a-kind.md. */
#pragma once

#include "capture/kinds/driver.h"

extern const KindDriver *const KIND_DRIVERS[KIND_COUNT];

/* Loads the programs of those that are wanted, as sampler_load_kind does. */
bool kinds_load(Sampler *sampler, const bool wanted[KIND_COUNT], GError **error);
/* Attaches the hooks for just the kinds that have a spell in a stream. They must be loaded. */
bool kinds_follow(Sampler *sampler, const struct stream_settings streams[STREAM_COUNT],
                  GError **error);
void kinds_adopt_running(Sampler *sampler, const bool wanted[KIND_COUNT], CatchUp catch_up);
/* Returns whether any kind has looked for open events. */
bool kinds_count_open(Sampler *sampler, CatchUp catch_up);
