/* The message that names a code object: pieces of text, each as the runtime stores it. */
#pragma once

#include "bpf/shared.h"

/* A longer piece is cut, and none is added once the message has this many bytes. */
#define TEXT_PIECE_BYTES 1024
#define CODE_TEXT_BYTES 3072

/* The pieces of one role are joined. */
enum text_role {
    TEXT_FUNCTION,
    TEXT_CLASS,
    TEXT_FILE,
    TEXT_ROLE_COUNT,
};

enum text_encoding {
    TEXT_LATIN_1,
    TEXT_UTF_16,
    TEXT_JAVA_UTF_8, /* UTF-16, with each unit written as UTF-8 writes a character */
    TEXT_C_STRING,   /* Latin-1, up to a NUL */
    TEXT_UTF_8,      /* up to a NUL too */
};

/* The bytes follow, and zeros up to a multiple of 8. */
struct text_piece {
    __u32 bytes;
    __u16 role, encoding;
};

/* The pieces follow. */
struct code_text_head {
    __u64 number; /* the runtime's own, such as a first line */
};

/* A frame for which no text is sent. Each is a code of its own, and so is named and blamed alone.
 */
#define TEXTLESS_FRAME(runtime, number) MAKE_FRAME(runtime, (number) * -FRAME_CODE_MASK)
