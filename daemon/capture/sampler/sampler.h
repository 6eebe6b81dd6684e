/* The loaded BPF program and its maps. Thread-safe, except that one thread at a time sets
 * streams or drains. */
#pragma once

#include "bpf/kinds/probes_shared.h"
#include "bpf/shared.h"
#include "capture/sampler/budget.h"
#include "capture/sampler/perf_events.h"
#include "symbolizer/request.h"

/* Programs and maps are loaded in parts, each when it is first needed. */
typedef enum {
    PART_CORE,
    PART_OFF_CPU,
    PART_SLEEPERS,
    PART_MEMORY,
    PART_PROBES,
    PART_COUNT,
} Part;

typedef struct Sampler Sampler;
typedef void (*MessageHandler)(const struct message *message, size_t size, void *context);
typedef void (*CountHandler)(const struct count_key *key, const struct count *count, void *context);

/* Loads the program, and checks its view of our own mappings. Nothing is sampled yet. `cgroup` is
 * the one folder to watch, or NULL. */
Sampler *sampler_new(const char *cgroup, bool allow_unsafe_kernel, const Budget *budget,
                     GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* The program for a timer. The timer's tag is the stream. */
const struct bpf_program *sampler_tick_program(Sampler *sampler);
bool sampler_set_stream(Sampler *sampler, enum stream stream, struct stream_settings settings,
                        GError **error);
bool sampler_mark_process(Sampler *sampler, int pid, struct task_note note, GError **error);
/* Gives the mark of the burst's stream to all descendants of the processes that have it, but not to
 * this process and its own. */
bool sampler_mark_descendants(Sampler *sampler, GError **error);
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
/* All the ticks of a stream since the program was loaded. */
uint64_t sampler_ticks(Sampler *sampler, enum stream stream);

/* Puts that many new slabs of the row pool at `memory`, all or none. The pool unmaps them. */
bool sampler_add_slabs(Sampler *sampler, uint32_t first, uint32_t count, void *memory);
void sampler_remove_slab(Sampler *sampler, uint32_t slab);

/* Files. */
void sampler_set_file(Sampler *sampler, const struct file_key *key, struct file_entry entry);
void sampler_forget_file(Sampler *sampler, const struct file_key *key);
/* For the runtime in a file. NULL removes it. Returns false if there are too many. */
bool sampler_set_layout(Sampler *sampler, uint32_t file, const struct runtime_facts *facts);
/* The file that this process has mapped at `address`. */
bool sampler_identify(Sampler *sampler, const void *address, struct file_identity *identity);
/* Has that file reported, as a sample would. Returns its id, or FILE_NONE. */
uint32_t sampler_introduce(Sampler *sampler, const void *address);

/* Probes. PART_PROBES must be loaded. */
/* A struct listed_process for each of the burst's; or NULL. */
GArray *sampler_list_processes(Sampler *sampler);
void sampler_clear_sites(Sampler *sampler);
/* Adds to any roles that it has. */
bool sampler_add_site(Sampler *sampler, const struct file_key *file, ProbeSite site);
/* Its PID is 0 if there is none. */
struct vanished_call sampler_take_vanished_call(Sampler *sampler);
/* Returns a descriptor that holds the probes in place, or -1 and errno. `count` must be 1 unless
 * the sampler links many. */
int sampler_link_probes(Sampler *sampler, PerfEvents *events, int pid, int file,
                        const uint64_t *offsets, size_t count);
bool sampler_links_many_probes(const Sampler *sampler);
/* One for each enum trap. */
void sampler_set_trap_costs(Sampler *sampler, const uint64_t *ns);
/* A struct probe_costs for each CPU, since the part was loaded. */
GArray *sampler_probe_costs(Sampler *sampler);

/* Where the kernel's text starts, or 0 if it hides its symbols from us. */
uint64_t sampler_kernel_text(Sampler *sampler);
typedef struct {
    char text[KERNEL_NAME_BYTES]; /* "function", "function [module]" or "" */
    uint64_t offset, size;        /* in the function, and of it */
} KernelName;
/* Up to KERNEL_NAME_BATCH addresses, looked up by the kernel in its own symbol table. */
void sampler_name_kernel(Sampler *sampler, const struct kernel_code *codes, size_t count,
                         KernelName *names);
/* One line on what was found in the kernel. */
char *sampler_describe_kernel(const Sampler *sampler);
/* Whether a table of tasks has been full. Only kernels without task storage have a fixed size. */
bool sampler_lacked_task_room(Sampler *sampler);
bool sampler_has_cgroups(Sampler *sampler);
bool sampler_in_pid_namespace(Sampler *sampler);
/* Whether the kernel has refused to load that runtime's walker. */
bool sampler_lacks_runtime(Sampler *sampler, enum runtime runtime);

size_t sampler_map_bytes(Sampler *sampler);
size_t sampler_loader_bytes(const Sampler *sampler);
typedef void (*MapVisitor)(const char *name, size_t bytes, void *context);
void sampler_visit_maps(Sampler *sampler, MapVisitor visit, void *context);
