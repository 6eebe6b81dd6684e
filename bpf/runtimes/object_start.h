/* A copy of the start of a runtime's structure, which takes one read for several fields. */
#pragma once

#include <linux/types.h>

#define OBJECT_START_BYTES 256

struct object_start {
    __u8 bytes[OBJECT_START_BYTES + 8];
} __attribute__((aligned(8)));

#define FIELD(type, object, offset) (*(type *)&(object)->bytes[(__u8)(offset)])
