/* What the walks of PHP's, Ruby's and Perl's frames share with the daemon. */
#pragma once

#include "bpf/runtimes/code_text_shared.h"

#define CHAIN_UNREADABLE(runtime) TEXTLESS_FRAME(runtime, 0)
/* No function's: it only stands for a call of the interpreter's loop. */
#define CHAIN_NAMELESS(runtime) TEXTLESS_FRAME(runtime, 1)

/* A frame's place is the low bits of its line. The rest of that is in its text's number, with a
 * detail that the runtime's names need. */
#define CHAIN_LINE_BITS 16
#define CHAIN_NUMBER(line, detail) ((__u64)((line) >> CHAIN_LINE_BITS) << 32 | (detail))
#define CHAIN_DETAIL(number) ((__u32)(number))
#define CHAIN_LINE(number, frame)                                                                  \
    ((__u32)((number) >> 32 << CHAIN_LINE_BITS | ((frame)&FRAME_PLACE_MASK)))
