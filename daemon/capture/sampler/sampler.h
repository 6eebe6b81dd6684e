/* The loaded BPF program and its maps. Thread-safe, except that one thread at a time sets
 * streams or drains. */
#pragma once

#include "bpf/runtimes/python_shared.h"
#include "capture/sampler/budget.h"

typedef struct Sampler Sampler;
typedef void (*MessageHandler)(const struct message *message, size_t size, void *context);
typedef void (*CountHandler)(const struct count_key *key, const struct count *count, void *context);

/* Loads the program, and checks its view of our own mappings. Nothing is sampled yet. */
Sampler *sampler_new(const CaptureOptions *options, const Budget *budget, GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* The program for a timer. Its attach cookie is the stream. */
const struct bpf_program *sampler_tick_program(Sampler *sampler);
/* Must come before any call that asks for off-CPU time. The first time it may wait for memory, so
 * hold no lock that an epoch's end needs. */
bool sampler_load_waits(Sampler *sampler, GError **error);
/* Also attaches and detaches the hooks that only some settings need. */
bool sampler_set_stream(Sampler *sampler, enum stream stream, struct stream_settings settings,
                        GError **error);
/* Attaches the hook for waits ahead of time, so that turning them on for the continuous stream
 * cannot fail. The next sampler_set_stream detaches it if no stream wants it. */
bool sampler_expect_waits(Sampler *sampler, GError **error);
bool sampler_mark_process(Sampler *sampler, int pid, struct task_note note, GError **error);
/* Forgets all verdicts. */
void sampler_set_selection(Sampler *sampler, enum selection selection);
/* VERDICT_PENDING replaces no other verdict. */
void sampler_set_verdict(Sampler *sampler, const struct verdict_key *key, uint32_t verdict);

/* Returns once every run of the program that had begun has ended. Takes some milliseconds. */
void sampler_wait(Sampler *sampler);

/* Draining. */
int sampler_wake_fd(Sampler *sampler);
void sampler_read_messages(Sampler *sampler, MessageHandler handle, void *context);
/* Moves the counting to the other slot and to `epoch`, and waits until the old slot is still. */
void sampler_swap(Sampler *sampler, uint32_t epoch);
/* Empties the old slot, and adds the ticks that it took to `taken`. */
void sampler_drain(Sampler *sampler, CountHandler handle, void *context,
                   uint64_t taken[STREAM_COUNT]);
/* Counts each wait that is still going on, up to now. Calls `make_room` after every few.
 * Returns false if off-CPU time is off. */
bool sampler_count_open_waits(Sampler *sampler, void (*make_room)(void *context), void *context);
/* Lets a burst with off-CPU time follow the threads that are asleep already. Each sends a copy of
 * its stack, so `catch_up` is called after every few. */
void sampler_adopt_sleepers(Sampler *sampler, void (*catch_up)(void *context), void *context);
/* All the ticks of a stream since the program was loaded. */
uint64_t sampler_ticks(Sampler *sampler, enum stream stream);

/* The row pool's slabs, as a RowPoolUser has them. */
bool sampler_add_slabs(Sampler *sampler, uint32_t first, uint32_t count, void *memory);
void sampler_remove_slab(Sampler *sampler, uint32_t slab);

/* Files. */
void sampler_set_file(Sampler *sampler, const struct file_key *key, struct file_entry entry);
void sampler_forget_file(Sampler *sampler, const struct file_key *key);
/* NULL removes it. Returns false if there are too many. */
bool sampler_set_python(Sampler *sampler, uint32_t file, const struct python_build *build);
/* The file that this process has mapped at `address`. */
bool sampler_identify(Sampler *sampler, const void *address, struct file_identity *identity);
/* Has that file reported, as a sample would. Returns its id, or FILE_NONE. */
uint32_t sampler_introduce(Sampler *sampler, const void *address);

/* Where the kernel's text starts, or 0 if it hides its symbols from us. */
uint64_t sampler_kernel_text(Sampler *sampler);
/* Up to KERNEL_NAME_BATCH addresses, looked up by the kernel in its own symbol table. */
void sampler_name_kernel(Sampler *sampler, const uint64_t *addresses, size_t count,
                         char (*names)[KERNEL_NAME_BYTES]);
bool sampler_in_pid_namespace(Sampler *sampler);

size_t sampler_map_bytes(Sampler *sampler);
size_t sampler_loader_bytes(const Sampler *sampler);
typedef void (*MapVisitor)(const char *name, size_t bytes, void *context);
void sampler_visit_maps(Sampler *sampler, MapVisitor visit, void *context);
