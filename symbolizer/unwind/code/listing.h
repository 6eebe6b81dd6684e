/* A stretch of code as a list of instructions, each with the frame that has been found for it. */
#pragma once

#include "symbolizer/unwind/code/frame.h"
#include "symbolizer/unwind/image.h"

/* Its nodes are most of the memory that a table takes to build. */
#define LISTING_MAX_BYTES (3u << 20)
#define NO_NODE UINT32_MAX
#define NO_FRAME 0

typedef struct {
    uint32_t offset : 22;
    bool reached : 1;  /* by the search under way, or kept */
    bool kept : 1;     /* its frame holds */
    bool returns : 1;  /* its function has been seen to */
    bool is_entry : 1; /* it is called, or has a symbol */
    bool is_called : 1;
    bool is_target : 1;       /* of a direct jump */
    bool starts_function : 1; /* so it seems: no call returns to it */
    bool lacks_pointer : 1;   /* it has lost SP, and FP is not its own */
    bool follows_clone : 1;   /* a new thread may be here, with no caller */
    uint32_t frame;           /* before the instruction */
    Instruction instruction;
} Node;

typedef struct {
    const Machine *machine;
    Region code;
    Node *nodes;
    uint32_t count;
    /* Such code may be a JIT's, like V8's built-ins, and keep no other rule of the ABI. */
    bool keeps_frame_pointers;
    GPtrArray *frames; /* each once, by its number */
    GHashTable *frame_numbers;
} Listing;

/* Decodes the code to the end of the function that has its `enough_bytes`, and returns the rest.
 * `entries` holds the sorted addresses at which functions are known to start. */
Region listing_init(Listing *listing, const Machine *machine, Region code, uint32_t enough_bytes,
                    const GArray *entries);
void listing_clear(Listing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

/* The first instruction at or after an address; NO_NODE outside the code. */
uint32_t listing_find(const Listing *listing, uint64_t address);
/* Where a direct call or jump goes; NO_NODE if that is outside, or for another instruction. */
uint32_t listing_target(const Listing *listing, uint32_t index);
uint32_t listing_skip_padding(const Listing *listing, uint32_t index);
uint32_t listing_before_padding(const Listing *listing, uint32_t index);
/* Whether the instruction before it, padding aside, may go on to it. */
bool listing_flows_to(const Listing *listing, uint32_t index);

/* The number of a frame; NO_FRAME, in which nothing is known, once there are too many. */
uint32_t listing_add_frame(Listing *listing, const Frame *frame);

static inline const Frame *listing_frame(const Listing *listing, uint32_t number)
{
    return listing->frames->pdata[number];
}

static inline uint64_t listing_address(const Listing *listing, uint32_t index)
{
    return listing->code.address + listing->nodes[index].offset;
}

static inline Operation listing_operation(const Listing *listing, uint32_t index)
{
    return index < listing->count ? listing->nodes[index].instruction.operation : OP_INVALID;
}

/* Whether it does this to that register, with SP or FP as its base. */
static inline bool listing_moves(const Listing *listing, uint32_t index, Operation operation,
                                 uint8_t reg, uint8_t base)
{
    return listing_operation(listing, index) == operation &&
           listing->nodes[index].instruction.registers[0] == reg &&
           listing->nodes[index].instruction.base == base;
}
