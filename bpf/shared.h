/* The types that the sampler shares with the daemon. */
#pragma once

#include <linux/types.h>

#include "bpf/kind.h"
#include "bpf/start_name.h"
#include "bpf/unwind_cursor.h"
#include "symbolizer/runtime.h"

#define MAX_USER_FRAMES 1024
#define MAX_KERNEL_FRAMES 127
#define TASK_NAME_BYTES 16

/* A frame is 64 bits: a tag in the top four, and what the tag says below them. Each enum runtime is
 * a tag too. */
enum frame_tag {
    TAG_FILE = RUNTIME_NONE,          /* a file's id << 32 | an offset in it */
    TAG_ANONYMOUS = RUNTIME_PERF_MAP, /* an address in code that has no file */
    TAG_KERNEL_NAME = 14, /* code that can be unloaded: the id of a MESSAGE_KERNEL_NAME */
    TAG_KERNEL = 15,      /* an address in the kernel's own text, which has these bits set */
};

#define FRAME_TAG_SHIFT 60
#define FRAME_TAG(frame) ((frame) >> FRAME_TAG_SHIFT)
#define FRAME_REST(frame) ((__u64)(frame) << 4 >> 4)
#define MAKE_FRAME(tag, rest) ((__u64)(tag) << FRAME_TAG_SHIFT | FRAME_REST(rest))
#define FILE_ID_MASK 0x0fffffff
#define FRAME_FILE(frame) ((__u32)((frame) >> 32) & FILE_ID_MASK)

/* Below a runtime's tag: the id of a code object, which is a hash of its contents; whether the
 * frame is the outermost that its interpreter's loop runs, or in a step runtime whether it is
 * inlined in the next; and a place in the code. */
#define FRAME_PLACE_MASK 0xffff /* itself stands for any from there on */
#define FRAME_IS_ENTRY 0x10000
#define FRAME_IS_INLINED FRAME_IS_ENTRY
#define FRAME_CODE_MASK (~0ULL << 17)
#define FRAME_CODE(frame) ((frame)&FRAME_CODE_MASK)

enum {
    FILE_NONE,    /* anonymous memory */
    FILE_UNKNOWN, /* the table of files was full */
    FILE_VDSO,
    FILE_FIRST,
};

/* A run of addresses in one process. */
struct mapping {
    __u64 start, end;
    __u64 bias; /* address - bias = file offset */
    __u32 file : 28;
    __u32 runtime : 4; /* whose loop it holds */
    __u32 table;
    /* The file that this code may have been moved from, while that file is still to be read. Then
     * `bias` is where its image starts, or with `is_from_code` its first code. */
    __u32 origin, is_from_code;
};

static inline int mapping_holds(const struct mapping *mapping, __u64 address)
{
    return address < mapping->end && address >= mapping->start;
}

static inline __u64 mapping_frame(const struct mapping *mapping, __u64 address)
{
    if (mapping->file == FILE_NONE)
        return MAKE_FRAME(TAG_ANONYMOUS, address);
    return MAKE_FRAME(TAG_FILE, (__u64)mapping->file << 32 | (__u32)(address - mapping->bias));
}

/* Inode numbers are reused, hence size and change time. Only BPF can compute this: on overlayfs and
 * btrfs, stat() tells of another device and inode than the one that is mapped. */
struct file_key {
    __u64 device; /* opaque */
    __u64 inode, size, ctime_ns;
};

/* Rename, chmod and unlink move the change time. The rest shows that the contents stayed. */
struct file_identity {
    struct file_key key;
    __u64 mtime_ns, generation;
};

/* The row pool is counted in units of 16 bytes, and kept in slabs of this many. */
#define ROW_SLAB_UNITS 32768
#define ROW_SLAB_BYTES (ROW_SLAB_UNITS * 16UL)
#define ROW_SLABS_FOR(units) (((units) + ROW_SLAB_UNITS - 1) / ROW_SLAB_UNITS)

/* Values of `table` that are no place in the row pool. */
#define TABLE_NOT_LOADED 0
#define TABLE_UNUSABLE 0xffffffff
#define TABLE_JIT 0xfffffffe /* a file that only backs generated code */
#define has_rows(table) ((table) != TABLE_NOT_LOADED && (table) < TABLE_JIT)

#define REPORT_NEVER (~0ULL)

/* Most files have one. Node.js has three, and an optimizer such as BOLT adds one. */
#define CODE_SEGMENTS 4

struct code_segment {
    __u32 place; /* in memory, from the start of the file's image */
    __u32 offset, size;
};

struct file_entry {
    __u32 id;
    __u32 table;
    __u64 report_after_ns; /* REPORT_NEVER while the daemon needs no way to open the file */
    __u32 runtime, loop;   /* where its frames are walked: an enum runtime, and its loop's offset */
    struct code_segment code[CODE_SEGMENTS]; /* zeros until the file has been read */
};

/* How many files with a runtime in them the sampler can know at once. */
#define MAX_RUNTIME_FILES 256

enum stream {
    STREAM_CONTINUOUS,
    STREAM_BURST,
    STREAM_COUNT,
};

/* Stack ids that stand for no message. */
enum {
    STACK_EMPTY,
    STACK_OVERFLOW, /* the frames could not be sent, or the sample could not be counted */
    STACK_SKIPPED,  /* not walked */
    STACK_FIRST,
};

/* Executable ids that stand for no message. */
#define EXECUTABLE_KERNEL 0
#define EXECUTABLE_UNKNOWN (~0ULL)

/* The low bits of a process's life count its execve calls. */
#define IMAGE_BITS 8

struct count_key {
    __u64 cgroup;
    __u64 executable; /* the id of a MESSAGE_EXECUTABLE */
    __u64 kernel_stack, user_stack;
    /* Zero unless the stream or a frame needs them. Ids are those of the daemon's namespace, and
     * each life tells apart the tasks, and the images of a process, that have had the id. */
    __u32 pid, process_life;
    __u32 tid, thread_life;
    char thread_name[TASK_NAME_BYTES];
    /* Zero without frames in generated code, whose names depend on this. See perf_map_shared.h. */
    __u64 code_time_ns;
    __u32 code_size;
    __u8 stream, kind;
    __u16 detail; /* the kind's own */
};

#define PROCESS_ID(key) ((__u64)(key)->process_life << 32 | (key)->pid)
#define PROCESS_PID(id) ((__u32)(id))

struct count {
    __u64 samples;
    __u64 weight; /* in the unit of the kind */
    __u64 heaviest;
};

/* Counts go to one of two slots, while the daemon drains the other. An epoch lasts as long as the
 * daemon's stack store keeps what was sent. One word holds both, so that they change together. */
#define GENERATION(epoch, slot) ((__u64)(epoch) << 1 | (slot))
#define FIRST_EPOCH 1

/* The count maps of a slot are at `slot` and, for what did not fit there, `SPARE_COUNTS + slot`. */
#define SPARE_COUNTS 2

/* One for each CPU and slot. */
struct cpu_totals {
    __u64 taken[STREAM_COUNT];
    struct count unplaced[STREAM_COUNT][KIND_COUNT]; /* what found no room in any map */
    __u64 new_keys;                                  /* since the daemon was last woken */
};

struct stream_settings {
    __u64 period_ns;
    __u64 min_weight; /* lighter events are left out, by the kinds that can */
    /* For each kind that is on, a number that changes whenever it is turned on; else 0. */
    __u32 spells[KIND_COUNT];
    __u32 mark; /* only tasks with this mark count; 0 for all */
};

/* Whether a cgroup, or an executable in it, is profiled. */
struct verdict_key {
    __u64 cgroup, executable;
};

enum verdict {
    VERDICT_PENDING = 1 << 0,
    VERDICT_EXCLUDED = 1 << 1,
};

/* The continuous stream leaves out this kind. */
#define VERDICT_BARS(kind) (4u << (kind))

struct standing_verdict {
    __u32 verdict;
    __u32 reviews;   /* how often the sampler has asked again, up to a limit */
    __u64 review_ns; /* when it next does */
};

enum selection {
    SELECT_ALL,
    SELECT_UNLESS_OPTED_OUT, /* by cgroup, and nothing waits for its verdict */
    SELECT_BY_CGROUP,
    SELECT_BY_EXECUTABLE,
};

/* See core/executables.h. */
struct start_note {
    __u32 image; /* for which the name holds, or 0 */
    __u32 file;  /* a hash of that image's executable */
    union start_name name;
};

/* What the sampler remembers about a task. */
struct task_note {
    __u32 mark;
    __u32 mark_at_exec;
    __u64 named_for;       /* the mark, if this process was asked for and is no mere descendant */
    __u64 last_executable; /* while it has no image: in execve, and as it exits */
    __u64 ran_ns;          /* its CPU time at the last hit of a probe, or 0 */
    struct start_note start;
};

enum message_type {
    MESSAGE_STACK,
    MESSAGE_STACK_BLOCK,
    MESSAGE_UNFINISHED_STACK,
    MESSAGE_FILE,
    MESSAGE_EXECUTABLE,
    MESSAGE_CGROUP,
    MESSAGE_KERNEL_NAME,
    MESSAGE_KERNEL_CODE, /* in its place, where the sampler cannot have names */
    MESSAGE_VERDICT_WANTED,
    MESSAGE_COUNTS_FILLING, /* its id is a number of new keys */
    MESSAGE_ABSENT_PAGES,
    MESSAGE_RUNTIME, /* plus the enum runtime that knows the rest */
};

struct message {
    __u16 type;
    __u16 sender; /* one for each CPU and each kind of program that can interrupt another */
    __u32 epoch;
    __u64 id;
};

/* The frames of a stack, leaf first, follow this. */
struct stack_message {
    struct message head;
    __u32 ending; /* an enum ending */
    __u32 depth;
};

#define STACK_BLOCK_BYTES 1024
#define MAX_COPY_BYTES (128 * 1024)
#define MAX_COPY_BLOCKS (MAX_COPY_BYTES / STACK_BLOCK_BYTES + 1)

/* Part of the stack of the MESSAGE_UNFINISHED_STACK that its sender sends next, with that id. */
struct block_message {
    struct message head;
    __u64 address;
    __u64 words[STACK_BLOCK_BYTES / 8];
};

#define ABSENT_PAGES 8

/* What a walk could not read, though it is mapped. The id is the process's, as a PID. */
struct absent_message {
    struct message head;
    __u64 tid;
    __u64 addresses[ABSENT_PAGES]; /* or 0 */
};

#define MAX_LENT_BLOCKS 4096

/* A block of a sleeper's memory. See core/user_memory.h. */
struct lent_key {
    __u64 address, pid;
};

/* The daemon has tried to copy so many bytes from there on, and has got so many. */
struct lent_block {
    __u64 copy;
    __u32 tried_bytes, bytes;
};

/* What the walk of the sleepers and the daemon tell each other between two visits. */
struct loan {
    /* If `is_missed`, the thread wants so many bytes from that block on. */
    struct lent_key key;
    __u32 bytes, tid;
    __u32 is_missed;
    __u32 walked, unfinished; /* stacks; and those of them that await a table */
    __u64 adopted_ns;         /* no copy is older than this */

    /* From the daemon. */
    __u32 refused_tid; /* must do with what has been lent */
    __u32 is_late;     /* no stack is worth taking again */
};

#define MAX_UNFINISHED_MAPPINGS 32

/* What the daemon needs to go on with a walk. A struct stack_message and the frames follow. */
struct unfinished_message {
    struct message head;
    struct unwind_cursor cursor;
    __u64 mapping_count;
    struct mapping mappings[MAX_UNFINISHED_MAPPINGS]; /* the code that the stack points into */
};

#define PATH_BYTES 1024
#define NAME_BYTES 256

/* A file, an executable or a cgroup. The fields about the mapping are for MESSAGE_FILE alone. */
struct path_message {
    struct message head;
    struct file_identity identity;
    __u64 start, end;
    __u32 tid, pid, parent_pid;
    __u32 length;
    union start_name started_as;         /* for MESSAGE_EXECUTABLE */
    char names[PATH_BYTES + NAME_BYTES]; /* each ends in NUL; the last of the path comes first */
};

#define KERNEL_NAME_BYTES 240

struct kernel_name_message {
    struct message head;
    char text[KERNEL_NAME_BYTES]; /* "function" or "function [module]" */
};

struct kernel_code {
    __u64 address;
    __u64 fingerprint; /* of code that can be unloaded, else 0 */
};

struct kernel_code_message {
    struct message head;
    struct kernel_code code;
};

struct verdict_message {
    struct message head;
    struct verdict_key key;
};

#define KERNEL_NAME_BATCH 32
#define SYMBOL_NAME_BYTES 32
#define KERNEL_READ_BYTES 512

/* One run of mark_children. */
struct marking_round {
    __u32 spared_pid; /* gets no mark, and so hands none down */
    __u32 marked, without_room;
};

/* Questions that the daemon asks by running a program, and their answers. */
struct query {
    __u64 address;   /* in the caller's address space */
    __u64 introduce; /* do as if a sample had met its file */
    struct mapping mapping;
    struct file_identity identity;

    __u32 pid; /* to give this note's marks to, or 0 once that is done */
    struct task_note note;
    struct marking_round round;

    char symbol[SYMBOL_NAME_BYTES];       /* whose `address` is wanted */
    __u8 kernel_bytes[KERNEL_READ_BYTES]; /* those at `address` */

    struct kernel_code to_name[KERNEL_NAME_BATCH]; /* up to an address of 0 */
};

enum page_use {
    PAGE_IS_UNUSED, /* so far */
    PAGE_IS_ANONYMOUS,
    PAGE_IS_OF_FILE,
};

/* What the sampler learns of the kernel at start-up. */
struct kernel_facts {
    __u64 text_start, text_end; /* zero where the kernel hides its symbols */
    __u64 pid_namespace;        /* the daemon's */
    __u64 top_cgroup;           /* the one that PID 1 of that namespace sees as "/" */
    __u32 pid_level, top_cgroup_level;
    __u32 pagefault_flag_at; /* the offset of task_struct.pagefault_disabled */
};
