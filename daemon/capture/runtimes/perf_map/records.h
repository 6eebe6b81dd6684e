/* The two formats in which a runtime says what code it has generated. The bytes are untrusted, and
 * may end anywhere, because the runtime is still writing them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* No more of a record than this is looked at, so a longer name is cut. */
#define JIT_RECORD_BYTES 4096
/* An entry pushes out all that it overlaps, so a wild size must not be believed. */
#define JIT_MAX_CODE_BYTES (16u << 20)
#define JIT_ADDRESS_BITS 48

typedef enum {
    JIT_DUMP,
    JIT_PERF_MAP,
    JIT_FORMAT_COUNT,
} JitFormat;

typedef enum {
    RECORD_UNFINISHED, /* more bytes are needed */
    RECORD_BROKEN,     /* there is no telling where the next one starts */
    RECORD_OTHER,      /* of no use, or garbage */
    RECORD_CODE,
    RECORD_MOVE, /* the code at `old_start` is now at `start` */
} RecordKind;

typedef struct {
    RecordKind kind;
    uint32_t length; /* in the file; may be more than was given */
    uint64_t start, size, old_start;
    const char *name; /* in the given bytes, and not terminated */
    size_t name_length;
    uint64_t time_ns; /* of a jitdump record, by whichever clock its writer likes */
} JitRecord;

/* Where in a jitdump file's RECORD_CODE its copy of the code starts. */
#define JIT_DUMP_CODE_AT(record) ((record)->length - (record)->size)

/* The record at the start of `data`, which lies at `offset` in its file. */
JitRecord jit_record_parse(JitFormat format, uint64_t offset, const char *data, size_t size);
