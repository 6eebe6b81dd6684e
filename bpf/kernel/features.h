/* What Linux has gained since 5.10 that the sampler uses. The daemon asks the kernel for each, and
 * the other files of this folder have a substitute for each. Compiles for BPF and for user space.
 */
#pragma once

enum feature {
    FEATURE_LOOPS = 1 << 0,          /* 5.17: bpf_loop, and pointers for global functions */
    FEATURE_EXCHANGE = 1 << 1,       /* 5.12: atomic instructions with a result */
    FEATURE_TASK_STORAGE = 1 << 2,   /* 5.13, with a typed pointer to the current task */
    FEATURE_TASK_REGISTERS = 1 << 3, /* 5.15: bpf_task_pt_regs; used only with the above */
    FEATURE_SNPRINTF = 1 << 4,       /* 5.13 */
    FEATURE_SYMBOL_LOOKUP = 1 << 5,  /* 5.16: bpf_kallsyms_lookup_name */
    FEATURE_SWITCH_STATE = 1 << 6,   /* 5.18: sched_switch tells the state that a task leaves in */
    FEATURE_BATCH_OF_MAPS = 1 << 7,  /* 5.19: many updates of a map of maps at once */
    FEATURE_EXIT_MMAP = 1 << 8,      /* 6.1: that tracepoint */
    FEATURE_MANY_PROBES = 1 << 13,   /* 6.10: one link for the uprobes of a process's threads */
    /* These depend on the kernel's configuration, or have no substitute. */
    FEATURE_MODULES = 1 << 9,
    FEATURE_RESUME = 1 << 10,    /* 6.16: the tracepoint sched_exit_tp */
    FEATURE_USER_PATH = 1 << 11, /* 6.7: see visible_path() */
    FEATURE_FOLIOS = 1 << 12,    /* 5.16: see host_check_usercopy() */
};

/* A verifier refuses the first two even in code that is never reached, so the source is compiled
 * twice. A kernel that lacks any of these gets the object that was compiled with OLD_DIALECT. */
#define NEW_DIALECT_FEATURES                                                                       \
    (FEATURE_LOOPS | FEATURE_EXCHANGE | FEATURE_TASK_STORAGE | FEATURE_TASK_REGISTERS |            \
     FEATURE_SNPRINTF)
