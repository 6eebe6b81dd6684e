/* Where one build of Perl keeps what a walk of its frames reads. Compiles for BPF too. */
#pragma once

#include "symbolizer/runtime.h"

enum perl_refusal {
    PERL_SUPPORTED,
    PERL_UNKNOWN_VERSION,
    PERL_OTHER_BUILD, /* with long numbers, or with many interpreters but no threads */
};

/* Its struct runtime_layout. scripts/perl_layouts.py has the meaning of each field. */
struct perl_layout {
    /* In a thread's interpreter; or without threads, as if they were file offsets in the segment of
     * the loop. */
    __u64 state_statement, state_stack, state_values;

    __u32 is_anonymous, is_named;
    __u16 version;
    __u8 is_threaded;
    __u8 stack_values, stack_contexts, stack_top, stack_previous;
    __u8 context_bytes, context_statement, context_return, context_sub, context_recursion;
    __u8 op_function, statement_line, statement_file;
    __u8 sub_package, sub_start, sub_glob, sub_flags;
    __u8 glob_name, glob_package;
    __u8 hash_buckets, hash_last, hash_extras; /* without the last, they follow the buckets */
    __u8 extras_name, extras_name_count;
};
_Static_assert(sizeof(struct perl_layout) <= sizeof(struct runtime_layout), "it must fit");
