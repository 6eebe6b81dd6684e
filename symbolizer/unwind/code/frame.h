/* What is known about a stack frame at one instruction, and how instructions change it. */
#pragma once

#include "symbolizer/unwind/code/instruction.h"

typedef enum {
    VALUE_UNKNOWN,
    VALUE_FROM_CFA,
    /* From where SP stood when it was last aligned, or moved by an unknown distance. */
    VALUE_FROM_AREA,
    VALUE_DISTANCE,  /* from the area to the CFA */
    VALUE_OF_CALLER, /* the offset is a Followed */
} ValueKind;

typedef struct {
    int32_t offset : 29;
    uint32_t kind : 3;
} Value;

/* What the walk needs of the caller, besides SP. */
typedef enum {
    FOLLOWED_FP,
    FOLLOWED_AUX,
    FOLLOWED_RETURN,
    FOLLOWED_COUNT,
} Followed;

/* It has no padding, and what is unknown is zero, so that frames compare as bytes. */
typedef struct {
    Value registers[REGISTER_COUNT];
    Value saved_at[FOLLOWED_COUNT];
    Value anchor, anchor_at; /* a way to the CFA that is kept in the area, and where */
    uint32_t is_root;
} Frame;

#define HEIGHT_UNKNOWN (-1)

Frame frame_at_entry(const Machine *machine);
#define FRAME_OF_ROOT ((Frame){.is_root = true})

/* CFA - SP */
int32_t frame_height(const Machine *machine, const Frame *frame);
/* Whether SP stands where it did at the function's entry. */
bool frame_is_bare(const Machine *machine, const Frame *frame);
/* Whether FP points at the caller's FP. */
bool frame_has_pointer(const Machine *machine, const Frame *frame);
/* Whether it has overwritten a register of its caller's, which the ABI forbids. */
bool frame_has_lost_registers(const Machine *machine, const Frame *frame);
/* Whether the instruction goes back to the caller, with everything given back. */
bool frame_is_left_by(const Machine *machine, const Frame *frame, const Instruction *instruction);

/* Whether frame_apply() would do nothing. It is far cheaper. */
bool frame_ignores(const Frame *frame, const Instruction *instruction);
/* False if no function could do this in such a frame. */
bool frame_apply(const Machine *machine, Frame *frame, const Instruction *instruction);
/* From the frame after an instruction to the one before it. */
void frame_undo(const Machine *machine, Frame *frame, const Instruction *instruction);
/* Keeps what holds in both. False if no two paths of one function meet like this. */
bool frame_meet(const Machine *machine, Frame *frame, const Frame *other);

/* UNWIND_OPAQUE if too little is known. */
struct unwind_rule frame_rule(const Machine *machine, const Frame *frame);
