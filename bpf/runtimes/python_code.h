/* Identifies Python's code objects, and sends each one's name, file and line table when it is first
 * seen in an epoch. The id is a hash of those, never of an address: addresses are reused, and the
 * same function in a thousand processes is then sent once. */
#pragma once

#include "bpf/core/messages.h"
#include "bpf/core/nearby.h"
#include "bpf/runtimes/object_start.h"
#include "bpf/runtimes/process_note.h"
#include "bpf/runtimes/python_shared.h"

#define PYTHON_IS_ON RUNTIME_IS_ON(RUNTIME_PYTHON)
#define STRING_WIDTH(state) ((state) >> 2 & 7)
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
/* With its length, this much of a line table tells the versions of one function apart. */
#define HASHED_LINE_TABLE_BYTES 128

/* Where the data of a string or of a bytes object is. */
struct python_span {
    __u64 object;
    __u64 located; /* the object that the rest is about */
    __u64 address;
    __u32 bytes, width;
    __u64 hash;
};

struct python_scratch {
    struct python_layout layout;
    __u64 code_type;   /* the address of the type of code objects, once one has been seen */
    __u64 code_object; /* the last one, which the next two are about */
    __u64 code_id;
    __s64 first_line;
    struct python_span name, file, line_table;
    struct object_start object;

    /* The search for the thread, and the walk. */
    __u64 self, interpreter, thread, frame;
    __u32 steps, first_frame;

    struct python_code_message message;
    __u8 data[2 * PYTHON_TEXT_BYTES + PYTHON_LINE_TABLE_BYTES];
};

/* Reads no further than it must, since the object may end where its mapping does. */
INLINE bool read_object(struct scratch *s, struct python_scratch *p, __u64 address, __u8 last_field)
{
    return read_nearby(s, &p->object, last_field + 8, address);
}

/* The verifier would otherwise follow both outcomes of every comparison, in every combination. */
INLINE __u8 later(__u8 a, __u8 b)
{
    __s64 difference = (__s64)a - b;
    OPAQUE(difference);
    return a - (difference & difference >> 63);
}

/* A span that cannot be read becomes empty. */
WITH_POINTERS int hash_span(struct scratch *s, struct python_scratch *p, struct python_span *span,
                            __u64 limit)
{
    if (!PYTHON_IS_ON || !s || !p || !span)
        return 0;
    __u64 bytes = MIN(span->bytes, limit);
    OPAQUE(bytes);
    if (bytes > PYTHON_TEXT_BYTES || !read_nearby(s, p->data, bytes, span->address))
        bytes = span->bytes = 0;
    __builtin_memset(p->data + bytes, 0, 32);

    const __u64 *words = (void *)p->data;
    __u64 hash = hash_add(hash_seed, span->bytes * 8 + span->width);
    for (__u64 i = 0; i < PYTHON_TEXT_BYTES / 8 && i * 8 < bytes; i += 4) {
#pragma unroll
        for (int j = 0; j < 4; j++)
            hash = hash_add(hash, words[i + j]);
    }
    span->hash = hash;
    return 0;
}

/* Returns false if it is the last frame's string, as a file's name often is. */
WITH_POINTERS int locate_string(struct scratch *s, struct python_scratch *p,
                                struct python_span *span)
{
    if (!PYTHON_IS_ON || !s || !p || !span || span->object == span->located)
        return false;
    __u64 object = span->located = span->object;
    const struct python_layout *at = &p->layout;
    bool is_read = read_object(s, p, object, later(at->string_length, at->string_state));
    __u8 state = FIELD(__u16, &p->object, at->string_state) >> at->string_state_shift;
    __u64 length = FIELD(__u64, &p->object, at->string_length);

    span->address =
        object + (state & STRING_IS_ASCII ? at->string_ascii_data : at->string_wide_data);
    span->width = STRING_WIDTH(state);
    span->bytes = MIN(length * span->width, PYTHON_TEXT_BYTES);
    if (!is_read || !(state & STRING_IS_COMPACT))
        span->bytes = 0;
    return true;
}

/* Returns the number of bytes. */
INLINE __u64 copy_span(__u8 *to, const struct python_span *span, __u64 limit)
{
    __u64 bytes = span->bytes;
    OPAQUE(bytes);
    return bytes > limit || !read_user(to, bytes, span->address) ? 0 : bytes;
}

WITH_POINTERS int announce_code(struct scratch *s, struct python_scratch *p)
{
    if (!PYTHON_IS_ON || !s || !p || was_sent(s, p->code_id))
        return 0;
    __u64 name = copy_span(p->data, &p->name, PYTHON_TEXT_BYTES);
    __u64 file = copy_span(p->data + name, &p->file, PYTHON_TEXT_BYTES);
    __u64 lines = copy_span(p->data + name + file, &p->line_table, PYTHON_LINE_TABLE_BYTES);
    p->message.head.id = p->code_id;
    p->message.code = (struct python_code){
        p->first_line, p->layout.minor, lines, {name, p->name.width}, {file, p->file.width},
    };
    if (send(s, &p->message.head, MESSAGE_RUNTIME + RUNTIME_PYTHON,
             sizeof(p->message) + name + file + lines, ROOM_FOR_CODE, false))
        mark_sent(s, p->code_id);
    return 0;
}

/* By name: a program that embeds the interpreter may hold its own copy of the type. */
INLINE bool is_code_type(struct python_scratch *p, __u64 type)
{
    const __u64 code = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24, with_its_nul = 0xffffffffff;
    if (type != p->code_type &&
        (read_user_word(read_user_word(type + p->layout.type_name)) & with_its_nul) != code)
        return false;
    p->code_type = type;
    return true;
}

/* Returns whether it is a code object, having noted where its parts are. */
WITH_POINTERS int read_code(struct scratch *s, struct python_scratch *p, __u64 object)
{
    if (!PYTHON_IS_ON || !s || !p)
        return false;
    const struct python_layout *at = &p->layout;
    __u8 last =
        later(later(at->code_name, at->code_file), later(at->code_first_line, at->code_line_table));
    if (!read_object(s, p, object, last) ||
        !is_code_type(p, FIELD(__u64, &p->object, at->object_type)))
        return false;

    p->name.object = FIELD(__u64, &p->object, at->code_name);
    p->file.object = FIELD(__u64, &p->object, at->code_file);
    p->first_line = FIELD(__s32, &p->object, at->code_first_line);
    __u64 table = FIELD(__u64, &p->object, at->code_line_table);
    __u64 size = nearby_word(s, table + at->bytes_size);
    p->line_table.address = table + at->bytes_data;
    p->line_table.bytes = MIN(size, PYTHON_LINE_TABLE_BYTES);
    return true;
}

/* Sets p->code_id. The calls are side by side because BPF allows only eight levels of them. */
WITH_POINTERS int identify_code(struct scratch *s, struct python_scratch *p, __u64 object)
{
    if (!PYTHON_IS_ON || !s || !p || object == p->code_object)
        return 0;
    p->code_object = object;
    p->code_id = PYTHON_UNREADABLE_CODE;
    if (!read_code(s, p, object))
        return 0;
    hash_span(s, p, &p->line_table, HASHED_LINE_TABLE_BYTES);
    if (locate_string(s, p, &p->name))
        hash_span(s, p, &p->name, PYTHON_TEXT_BYTES);
    if (locate_string(s, p, &p->file))
        hash_span(s, p, &p->file, PYTHON_TEXT_BYTES);

    __u64 hash = hash_add(hash_add(p->name.hash, p->first_line), p->file.hash);
    hash = hash_add(hash_add(hash, p->layout.minor), p->line_table.hash);
    p->code_id = FRAME_CODE(MAKE_FRAME(RUNTIME_PYTHON, hash));
    return announce_code(s, p);
}
