/* The sampler's settings, maps and working memory. The daemon sets each map's size. */
#pragma once

#include "bpf/kernel/atomics.h"
#include "bpf/kernel/loops.h"
#include "bpf/kernel/mappings.h"
#include "bpf/kernel/tasks.h"
#include "symbolizer/unwind_row.h"

/* Fixed at load. */
const volatile __u64 hash_seed = 0;
const volatile __u64 ring_bytes = 0;
const volatile __u64 keys_before_waking = 0; /* on one CPU */
const volatile __u32 max_depth = 0;
const volatile __u32 sent_mask = 0;
const volatile __u64 watched_cgroup_id = 0; /* or 0 */
const volatile __u32 runtimes_on = 0;    /* a bit for each enum runtime that this kernel accepts */
const volatile bool takes_shortcuts = 0; /* caches, and the sampling of waits; off only in tests */

/* Changed by the daemon while the sampler runs. */
volatile __u64 generation = 0;
struct stream_settings streams[STREAM_COUNT] = {0};
__u32 selection = 0;
volatile __u32 files_version = 0; /* moves after every change to an entry of `files` */
__u32 vdso_table = 0;

struct kernel_facts kernel = {0};
__u64 files_seen = 0;
__u32 modules_loaded = 0;
struct query query = {0};

#define MET_CGROUPS 512
__u32 met_cgroups[MET_CGROUPS] = {0}; /* hashes of their ids */

#define RECENT_PROCESSES 8
#define RECENT_MAPPINGS 8
#define RECENT_UNMOVED 32
#define SCANNED_RANGES 32
#define GOROUTINE_WORDS 5

/* The mapping that holds a runtime's loop. */
struct sighting {
    __u64 file, bias;
    __u64 learned; /* a word that its walker keeps in the process's note, or 0 */
};

struct recent_mapping {
    struct mapping mapping;
    __u32 version;     /* of the process's mappings, when this one was last seen to hold */
    __u64 area, stamp; /* the kernel's structure and its area_stamp(), or 0 */
};

/* What the last samples of a process on this CPU have learned. See recent.h. */
struct recent_process {
    __u64 token;
    __u64 cgroup, executable; /* announced in this epoch, or 0 */
    __u64 mappings_seen;
    struct recent_mapping mappings[RECENT_MAPPINGS];
};

union rule_words {
    struct unwind_rule rule;
    __u64 words[2];
};

#define NEARBY_BLOCKS 16
#define NEARBY_BLOCK_BYTES 512
#define NEARBY_HINTS 128
#define MAX_NEARBY_BYTES 256

/* See nearby.h. */
struct nearby {
    __u64 loads;
    __u64 addresses[NEARBY_BLOCKS]; /* each plus 1, or 0 */
    __u8 hints[NEARBY_HINTS];       /* where a block may be, by a hash of its address */
    __u8 blocks[NEARBY_BLOCKS][NEARBY_BLOCK_BYTES];
    __u8 overrun[MAX_NEARBY_BYTES];
};

/* See native/stack_places.h. */
struct stack_copy {
    __u64 from, blocks_left;
    __u64 places_done;
    __u64 earlier[2]; /* the words before the one in hand, the nearest first */
    __u64 signal_context, goroutine, lowest_own;
    __u64 has_own_stack;
    __u64 goroutine_words[GOROUTINE_WORDS];
};

/* Where the way up from a file or a cgroup stands. These are the kernel's addresses. */
struct climb {
    struct dentry *dentry, *root_dentry;
    struct vfsmount *mount, *root_mount;
    struct cgroup *cgroup;
};

/* See origins.h. */
struct origin_search {
    __u64 token, unmoved[RECENT_UNMOVED];
    struct mapping own, witness; /* the region, and a mapping of the candidate */
    __u64 own_file, file;        /* the kernel's */
    __u64 next, image;
    __u32 blanks, is_seen_below, is_from_code;
};

/* What every sample touches comes first. */
struct scratch {
    __u64 generation;
    __u32 which;
    __u64 is_claimed;
    struct count_key key;
    struct saved_registers saved;
    struct unwind_cursor cursor;
    __u64 task, vdso;
    __u64 hash;
    volatile __u64 laundry;
    __u32 turns; /* since the walk began */
    __u32 has_generated_code;
    __u32 stub_bytes;
    __u32 has_lost_sp;    /* so that on arm64 the next native step takes it from FP */
    __u32 has_left_code;  /* the last step has led to none */
    __u32 hides_frame;    /* the next native one */
    __u32 runtimes_met;   /* a bit for each of the sightings that holds */
    __u32 runtimes_begun; /* a bit for each that has set up its working memory for this walk */
    __u32 has_recalled;   /* the process's note has been added to the sightings */
    __u64 image;          /* tells this process, since its last execve, from all others */
    struct sighting sightings[RUNTIME_COUNT];
    __u64 process; /* the index of the task's in `processes` */
    __u32 mapping; /* and of one in that */
    __u32 mappings_version;
    struct mapping code; /* around the frame in hand */
    union rule_words rule;
    struct recent_process processes[RECENT_PROCESSES];

    struct region region;

    struct block_message block;
    struct stack_message kernel;
    __u64 kernel_frames[MAX_KERNEL_FRAMES + 1];

    /* One message, or from `user` on another. */
    struct unfinished_message unfinished;
    struct stack_message user;
    __u64 user_frames[MAX_USER_FRAMES];

    struct nearby nearby;

    struct stack_copy copy;
    __u64 lookups;
    struct range scanned[SCANNED_RANGES];
    struct kernel_name_message kernel_name;
    struct absent_message absent;
    struct origin_search origin;
    struct start_reader start;
    __u32 start_is_read;
    struct climb climb;
    struct path_message path;
};

enum {
    SCRATCH_SAMPLE, /* ticks and context switches, which run with interrupts off */
    SCRATCH_TASK,   /* hooks that may be preempted, and so claim it */
    SCRATCH_DAEMON, /* programs that the daemon runs, one at a time: one for all CPUs */
    SCRATCH_COUNT,
};

MAP(scratches, PERCPU_ARRAY, __u32, struct scratch, SCRATCH_DAEMON, 0);
MAP(daemon_scratch, ARRAY, __u32, struct scratch, 1, 0);
MAP(totals, PERCPU_ARRAY, __u32, struct cpu_totals, 2, 0);
MAP(files, HASH, struct file_key, struct file_entry, 1, 0);
MAP(sent, ARRAY, __u32, __u64, 1, 0);
MAP(verdicts, LRU_HASH, struct verdict_key, struct standing_verdict, 1, 0);
TASK_TABLE(notes, struct task_note);
MAP(watched_cgroup, CGROUP_ARRAY, __u32, __u32, 1, 0);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, SPARE_COUNTS + 2);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_HASH);
            __uint(max_entries, 1);
            __uint(key_size, sizeof(struct count_key));
            __uint(value_size, sizeof(struct count));
        });
} count_maps SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(max_entries, ROW_SLAB_UNITS);
            __uint(map_flags, BPF_F_MMAPABLE);
            __uint(key_size, sizeof(__u32));
            __uint(value_size, 4 * sizeof(__u32));
        });
} row_pool SEC(".maps");

INLINE struct scratch *scratch_at(__u32 which)
{
    __u32 index = which % SCRATCH_DAEMON;
    return which == SCRATCH_DAEMON ? bpf_map_lookup_elem(&daemon_scratch, &index)
                                   : bpf_map_lookup_elem(&scratches, &index);
}

INLINE struct scratch *scratch_begin(__u32 which)
{
    struct scratch *s = scratch_at(which);
    if (s) {
        s->generation = generation;
        s->which = which;
    }
    return s;
}

/* NULL if a hook that was preempted on this CPU has it. Give it back by clearing `is_claimed`. */
INLINE struct scratch *scratch_claim(void)
{
    struct scratch *s = scratch_at(SCRATCH_TASK);
    return s && !exchange(&s->is_claimed, true, bpf_get_smp_processor_id())
               ? scratch_begin(SCRATCH_TASK)
               : 0;
}

/* A global function cannot take a pointer into the kernel, but the verifier forgets what a word was
 * once it has been in a map. */
INLINE __u64 plain_address(struct scratch *s, const void *pointer)
{
    s->laundry = (__u64)pointer;
    return s->laundry;
}

INLINE void add_frame(struct scratch *s, __u64 frame)
{
    s->user_frames[s->user.depth++ % MAX_USER_FRAMES] = frame;
    s->hash = hash_add(s->hash, frame);
}
