#include "profile/footprint.h"

#include "base/pages.h"
#include "profile/profile_private.h"

/* Strings that a file has beside the profile's: the host, comments, keys. */
#define HEADING_STRINGS 64
#define COVERED_COLUMNS 5
#define SERVICE_BYTES 320
#define SERVICE_LABEL_BYTES (sizeof(Label) + 2 * sizeof(TrieNode))
#define BRANCH_BYTES (3 * sizeof(uint32_t))

/* In pprof, at most. */
#define ENCODED_FRAME_BYTES 60 /* a location, a line and a function */
#define ENCODED_STRING_BYTES 2
#define ENCODED_STACK_BYTES 9
#define ENCODED_VALUE_BYTES 10
#define TWO_BYTE_IDS (1 << 14)

/* The tables of the encoder, the decoder and thinning. */
#define ENCODER_FRAME_BYTES 56
#define ENCODER_STRING_BYTES 48
#define DECODER_FRAME_BYTES 28
#define THINNER_STACK_BYTES 6
#define THINNER_SERVICE_BYTES 32

Footprint profile_footprint(const Profile *profile)
{
    return (Footprint){
        .columns = profile->columns->len,
        .services = profile->services->len,
        .service_labels = profile->service_labels,
        .strings = string_table_count(&profile->strings),
        .text_bytes = profile->strings.text_bytes,
        .frames = profile->frames.count,
        .nodes = profile->tree.count,
        .stacks = profile->stack_nodes->len,
        .listed = profile->listed,
    };
}

static size_t bytes_of_table(size_t count, size_t record_bytes)
{
    return count * record_bytes + (2 * sizeof(uint32_t) << g_bit_storage(count));
}

size_t footprint_held_bytes(const Footprint *of)
{
    size_t values = of->columns * sizeof(int64_t);
    return of->text_bytes + bytes_of_table(of->strings + HEADING_STRINGS, sizeof(StringRecord)) +
           bytes_of_table(of->frames, sizeof(FrameRecord)) + of->nodes * sizeof(TrieNode) +
           bytes_of_table(of->stacks + of->services, BRANCH_BYTES) +
           of->stacks * (4 * sizeof(uint32_t) + values) +
           of->services * (SERVICE_BYTES + of->columns * sizeof(Uncertainty)) +
           of->service_labels * SERVICE_LABEL_BYTES;
}

static size_t encoded_bytes(const Footprint *of)
{
    size_t values = of->columns * ENCODED_VALUE_BYTES;
    size_t id_bytes = MAX(of->frames, of->strings) < TWO_BYTE_IDS ? 2 : 3;
    return of->text_bytes + of->strings * ENCODED_STRING_BYTES + of->frames * ENCODED_FRAME_BYTES +
           of->stacks * (ENCODED_STACK_BYTES + values) + of->listed * id_bytes +
           of->services * values * (sizeof(Uncertainty) / sizeof(double));
}

size_t footprint_scratch_bytes(const Footprint *of)
{
    return (of->nodes + of->frames + of->strings) * sizeof(uint32_t) +
           of->stacks * THINNER_STACK_BYTES + of->services * THINNER_SERVICE_BYTES;
}

/* A column leaves blocks behind in the heap until it is large enough for pages of its own.
 * PROFILE_LEAST_WORK_BYTES covers the first few. */
static size_t outgrown_bytes(const Footprint *of)
{
    return (MAX(of->columns, COVERED_COLUMNS) - COVERED_COLUMNS) *
           MIN(of->stacks * sizeof(int64_t), LARGE_BLOCK_BYTES);
}

size_t footprint_work_bytes(const Footprint *of)
{
    size_t held = footprint_held_bytes(of), plain = encoded_bytes(of);
    size_t copying = held + footprint_scratch_bytes(of);
    size_t encoding = plain + of->frames * ENCODER_FRAME_BYTES + of->strings * ENCODER_STRING_BYTES;
    /* Gzip promises nothing, so the packed bytes count as many as the plain ones. */
    size_t decoding = 2 * plain + of->frames * DECODER_FRAME_BYTES + of->strings * sizeof(StringId);
    return PROFILE_LEAST_WORK_BYTES + outgrown_bytes(of) + held +
           MAX(copying, MAX(encoding, decoding));
}

size_t profile_work_bytes(const Profile *profile)
{
    Footprint footprint = profile_footprint(profile);
    return footprint_work_bytes(&footprint);
}
