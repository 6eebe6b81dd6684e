/* A task's state, its saved registers, and tables with an entry for each task. */
#pragma once

#include "bpf/kernel/dialect.h"
#include "bpf/kernel/registers.h"
#include "bpf/kernel/types.h"

#define MAX_TASK_ENTRY_BYTES 256
#define SMALLEST_KERNEL_STACK 8192
#define LARGEST_KERNEL_STACK 131072
#define REGISTERS_PADDING 16
#define MAX_CALLER_BYTES 65536

__u64 registers_offset = 0; /* from the bottom of a task's kernel stack, once learned */
__u64 tasks_without_room = 0;

/* Task storage wants the pointers that these two give, whose type the verifier knows. */
INLINE struct task_struct *current_task(void)
{
    return HAS(TASK_STORAGE) ? bpf_get_current_task_btf() : (void *)bpf_get_current_task();
}

INLINE struct task_struct *leader_of(struct task_struct *task)
{
    return HAS(TASK_STORAGE) ? task->group_leader : BPF_CORE_READ(task, group_leader);
}

INLINE struct task_struct *parent_of(struct task_struct *task)
{
    return HAS(TASK_STORAGE) ? task->real_parent : BPF_CORE_READ(task, real_parent);
}

/* Before Linux 5.17, which has loops, the bit of PF_USER_WORKER meant something else. */
INLINE bool runs_user_code(struct task_struct *task)
{
    return !(READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER | (HAS(LOOPS) ? PF_USER_WORKER : 0)));
}

/* By the first eight letters of its name. */
INLINE bool is_kernel_thread(struct task_struct *task, const char *name)
{
    __u64 own = 0, wanted;
    __builtin_memcpy(&wanted, name, sizeof(wanted));
    bpf_probe_read_kernel(&own, sizeof(own), task->comm);
    return READ(task, flags) & PF_KTHREAD && own == wanted;
}

/* 0 if it is running, or wants to. */
INLINE __u32 task_state(struct task_struct *task)
{
    struct task_struct___long_state *old = (void *)task;
    return bpf_core_field_exists(task->__state) ? READ(task, __state) : READ(old, state);
}

/* The state in which a task leaves its CPU, from the arguments of sched_switch. The task's own may
 * already be that of its waking. */
INLINE __u32 state_at_switch(const __u64 *arguments)
{
    return HAS(SWITCH_STATE) ? arguments[3] : task_state((void *)arguments[1]);
}

/* The address of the registers that a task had in user mode. */
INLINE struct pt_regs *task_registers(struct task_struct *task)
{
    if (HAS(TASK_REGISTERS))
        return (void *)bpf_task_pt_regs(task);
    return BPF_CORE_READ(task, stack) + registers_offset;
}

/* One of those of the current task. */
#define USER_REGISTER(name) user_register_at(__builtin_offsetof(struct saved_registers, name))

INLINE __u64 user_register_at(__u64 offset)
{
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof(word), (void *)task_registers(current_task()) + offset);
    return word;
}

/* Of the current task. 0 if it cannot be read, which a walk does not note as a failure. */
INLINE __u64 user_word(__u64 address)
{
    __u64 word = 0;
    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* Holds at a function's first instruction, and at its last. */
INLINE __u64 user_return_address(void)
{
    __u64 link = USER_REGISTER(ARCH_LINK);
    return arch_code_address(ARCH_CALL_PUSHES ? user_word(link) : link);
}

/* They are at the top of the kernel stack, whose size is the kernel's choice. The caller tells an
 * address in its own frame. Returns whether that was found. */
INLINE bool learn_registers_offset(struct task_struct *task, __u64 address)
{
    for (__u64 size = SMALLEST_KERNEL_STACK; size <= LARGEST_KERNEL_STACK; size *= 2) {
        for (__u64 padding = 0; padding <= REGISTERS_PADDING; padding += REGISTERS_PADDING) {
            registers_offset = size - padding - bpf_core_type_size(struct pt_regs);
            if (address - BPF_CORE_READ(task_registers(task), sp) < MAX_CALLER_BYTES)
                return true;
        }
    }
    return false;
}

/* Without task storage the daemon makes it a hash table of a fixed size, keyed by the task's
 * address, and a program must call forget_task() when a task is freed. */
#define TASK_TABLE(name, value_type)                                                               \
    _Static_assert(sizeof(value_type) <= MAX_TASK_ENTRY_BYTES, "too large");                       \
    MAP(name, TASK_STORAGE, int, value_type, 0, BPF_F_NO_PREALLOC)

/* As a number, which a key must be. */
INLINE __u64 task_address(struct task_struct *task)
{
    __u64 address = (__u64)task;
    __asm__ volatile("%0 = -%0" : "+r"(address));
    return address;
}

/* A new entry is all zeros. */
INLINE void *task_entry(void *table, struct task_struct *task, bool create)
{
    static const char zeros[MAX_TASK_ENTRY_BYTES] SEC(".rodata.zeros");
    if (HAS(TASK_STORAGE))
        return bpf_task_storage_get(table, task, 0, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

    __u64 key = task_address(task);
    void *entry = bpf_map_lookup_elem(table, &key);
    if (entry || !create)
        return entry;
    bpf_map_update_elem(table, &key, zeros, BPF_NOEXIST);
    entry = bpf_map_lookup_elem(table, &key);
    tasks_without_room += !entry;
    return entry;
}

INLINE void forget_task(void *table, struct task_struct *task)
{
    __u64 key = task_address(task);
    bpf_map_delete_elem(table, &key);
}
