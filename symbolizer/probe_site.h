/* What happens at an instruction that has a probe, in one word. Compiles for BPF and for user
 * space. */
#pragma once

enum site_role {
    SITE_ENTERS = 1 << 0,
    SITE_RETURNS = 1 << 1,
    SITE_JUMPS = 1 << 2,   /* to the entry of SITE_TARGET, which may be the same function; in an
 allocator, into another file */
    SITE_RESUMES = 1 << 3, /* a caller, after its call of a function that may vanish */
    /* With SITE_ENTERS: the function may end in a jump through a pointer, or into another file. */
    SITE_MAY_VANISH = 1 << 4,
    SITE_IS_GO = 1 << 5,       /* on a goroutine's stack, which moves */
    SITE_IS_EMULATED = 1 << 6, /* the kernel need not step through it, which costs a second trap */
};
#define SITE_ROLE_BITS 7

/* A timed function is a hash of its name, and never 0. A return has one only if it is in that
 * function's own code. An allocator's function is an enum signature. */
#define SITE_FUNCTION_BITS 12
#define SITE_FUNCTION_MASK ((1u << SITE_FUNCTION_BITS) - 1)
#define SITE_OF_FUNCTION(function) ((function) << SITE_ROLE_BITS)
#define SITE_OF_TARGET(function) (SITE_OF_FUNCTION(function) << SITE_FUNCTION_BITS)
#define SITE_FUNCTION(site) ((site) >> SITE_ROLE_BITS & SITE_FUNCTION_MASK)
#define SITE_TARGET(site) SITE_FUNCTION((site) >> SITE_FUNCTION_BITS)
#define SITE_BITS (SITE_ROLE_BITS + 2 * SITE_FUNCTION_BITS)

/* In one capture. */
#define MAX_SITES 4096

/* The arguments, as far as they matter. */
enum signature {
    TAKES_SIZE = 1,
    TAKES_COUNT_SIZE,
    TAKES_ALIGNMENT_SIZE,
    TAKES_PLACE_ALIGNMENT_SIZE, /* and puts the block at that place */
    /* These free the block. */
    TAKES_BLOCK,
    TAKES_BLOCK_SIZE,
    TAKES_BLOCK_COUNT_SIZE,
};

/* Such a function may end in a jump to memset or memcpy, which returns the block. */
static inline int fills_its_block(enum signature signature)
{
    return signature == TAKES_COUNT_SIZE || signature > TAKES_BLOCK;
}
