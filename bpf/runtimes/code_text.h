/* Gathers the names of a code object from its process. They are hashed for its id, and sent when
 * that is first seen in an epoch, so no address ever stands for a name. */
#pragma once

#include "bpf/core/messages.h"
#include "bpf/core/nearby.h"
#include "bpf/native/step.h"
#include "bpf/runtimes/code_text_shared.h"
#include "bpf/runtimes/process_note.h"

#define HASHED_AT_ONCE 32

/* How far the text has come. Frames in a row often share a class or a script: add those first, and
 * go back to that mark for the next frame. */
struct text_mark {
    __u64 bytes, hash;
};

struct code_text {
    struct text_mark end;
    struct message head;
    struct code_text_head code;
    __u8 pieces[CODE_TEXT_BYTES + sizeof(struct text_piece) + TEXT_PIECE_BYTES + HASHED_AT_ONCE];
};

/* NULL only to the verifier. table.h defines it. */
INLINE struct code_text *code_text(struct scratch *s);

INLINE struct text_mark empty_text(void)
{
    return (struct text_mark){0, hash_seed};
}

#define TEXT_FORM(role, encoding) ((encoding) << 16 | (role))

/* Returns whether the bytes could be read, and found room. */
GLOBAL(add_text, __u64, address, __u64, bytes, __u32, form)
{
    struct code_text *text = code_text(s);
    if (!text)
        return false;
    __u64 at = text->end.bytes & -8;
    bytes = MIN(bytes, TEXT_PIECE_BYTES);
    OPAQUE(at);
    OPAQUE(bytes);
    if (at > CODE_TEXT_BYTES || bytes > TEXT_PIECE_BYTES)
        return false;
    __u64 *words = (void *)text->pieces + at;
    if (!read_nearby(s, words + 1, bytes, address))
        return false;
    __builtin_memset((__u8 *)(words + 1) + bytes, 0, HASHED_AT_ONCE);

    __u64 hash = hash_add(text->end.hash, words[0] = (__u64)form << 32 | bytes);
    for (__u64 i = 0; i < TEXT_PIECE_BYTES / 8 && i * 8 < bytes; i += HASHED_AT_ONCE / 8) {
#pragma unroll
        for (int j = 1; j <= HASHED_AT_ONCE / 8; j++)
            hash = hash_add(hash, words[i + j]);
    }
    text->end = (struct text_mark){at + sizeof(struct text_piece) + (bytes + 7) / 8 * 8, hash};
    return true;
}

/* Of a string that ends in NUL, as far as a piece can hold it; 0 if it cannot be read. */
GLOBAL(c_string_length, __u64, address)
{
    struct code_text *text = code_text(s);
    return text ? read_user_string(text->pieces + CODE_TEXT_BYTES, TEXT_PIECE_BYTES, address) : 0;
}

/* Leaves the FRAME_CODE of the text so far in its `head.id`. Returns whether the daemon has it. */
GLOBAL(name_code, __u32, runtime, __u64, number)
{
    struct code_text *text = code_text(s);
    if (!text)
        return false;
    text->code.number = number;
    __u64 id = text->head.id = FRAME_CODE(MAKE_FRAME(runtime, hash_add(text->end.hash, number)));
    if (was_sent(s, id))
        return true;
    __u64 bytes = text->end.bytes;
    OPAQUE(bytes);
    if (bytes > sizeof(text->pieces) ||
        !send(s, &text->head, MESSAGE_RUNTIME + runtime,
              sizeof(text->head) + sizeof(text->code) + bytes, ROOM_FOR_CODE, false))
        return false;
    mark_sent(s, id);
    return true;
}
