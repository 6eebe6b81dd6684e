/* A function starts where the code before cannot go on. So does a branch of one, or a case of its
 * switch: those are told from functions by what leads to them. */
#include "symbolizer/unwind/code/starts.h"

#include "symbolizer/bisect.h"
#include "symbolizer/unwind/code/listing.h"

#define ARM64_PAGE_BYTES 4096
#define PIECE_BYTES (256u << 10)
/* Nearly every file has start-up code in a small gap, and a search reads the whole file. */
#define MIN_SEARCHED_GAP_BYTES 512
#define SMALL_FILE_BYTES (256u << 10)

typedef enum {
    PLACE_START,
    PLACE_NONE,
    PLACE_BRANCH, /* a direct jump leads to it, or a call may return to it */
    PLACE_CASE,   /* nothing is seen to, and the function before has an indirect jump */
} PlaceKind;

typedef struct {
    uint64_t address;
    PlaceKind kind;
    uint32_t function; /* the number of starts up to it, before any was promoted */
} Place;

typedef struct {
    Region gap;
    GArray *places; /* sorted, from the gap's start on */
} Search;

/* The last one at or before an address in the gap. */
static Place *find_place(const GArray *places, uint64_t address)
{
    Place *all = (Place *)places->data;
    return all + COUNT_WHILE(i, places->len, all[i].address <= address) - 1;
}

/* What another function jumps to or takes the address of is a function too. */
static void promote(const Search *search, uint64_t from, uint64_t to)
{
    const Region *gap = &search->gap;
    if (to - gap->address >= gap->bytes.left)
        return;
    Place *place = find_place(search->places, to);
    if (place->address == to && (from - gap->address >= gap->bytes.left ||
                                 find_place(search->places, from)->function != place->function))
        place->kind = PLACE_START;
}

static PlaceKind judge(const Listing *listing, uint32_t index, bool follows_switch)
{
    const Node *node = &listing->nodes[index];
    bool is_sure = !listing_flows_to(listing, index);
    if (!is_sure) {
        /* The call before may never return. If it does, only a jump's target is ever aligned. */
        uint32_t before = listing_before_padding(listing, index);
        if (!is_call(listing_operation(listing, before)))
            return PLACE_NONE;
        is_sure = before + 1 != index ||
                  (node->instruction.opens_function && !listing->machine->call_pushes);
    }
    if (node->is_called && is_sure)
        return PLACE_START;
    if (node->is_target || !is_sure)
        return PLACE_BRANCH;
    return follows_switch && !node->starts_function ? PLACE_CASE : PLACE_START;
}

static void list_places(const Search *search, const Listing *listing)
{
    uint32_t function = g_array_index(search->places, Place, search->places->len - 1).function;
    bool has_switch = false;
    for (uint32_t i = 0; i < listing->count; i++) {
        const Node *node = &listing->nodes[i];
        uint64_t address = listing_address(listing, i);
        PlaceKind kind = node->instruction.operation == OP_PADDING || address == search->gap.address
                             ? PLACE_NONE
                             : judge(listing, i, has_switch);
        if (kind != PLACE_NONE) {
            Place place = {address, kind, function += kind == PLACE_START};
            g_array_append_val(search->places, place);
            has_switch &= kind != PLACE_START;
        }
        has_switch |= node->instruction.operation == OP_JUMP_INDIRECT;
    }
    for (uint32_t i = 0; i < listing->count; i++)
        if (listing_operation(listing, i) == OP_JUMP && listing_target(listing, i) != NO_NODE)
            promote(search, listing_address(listing, i),
                    listing_address(listing, listing_target(listing, i)));
}

/* Bytes that only look like such an instruction seldom lead to one of the places. */
static void search_x86_code(const Search *search, const Region *code)
{
    for (size_t i = 2; i + 4 <= code->bytes.left; i++) {
        const uint8_t *at = code->bytes.at + i;
        uint64_t from = code->address + i;
        if (at[-1] == 0xe8 || at[-1] == 0xe9 ||       /* call, jmp */
            (at[-2] == 0x8d && (at[-1] & 0xc7) == 5)) /* lea n(%rip) */
            promote(search, from, from + 4 + (int32_t)bytes_uint_at(code->bytes, i, 4));
    }
}

static void search_arm64_code(const Search *search, const Region *code)
{
    uint64_t pages[REGISTER_COUNT] = {0};
    for (size_t i = 0; i < code->bytes.left; i += ARM64_INSTRUCTION_BYTES) {
        uint64_t from = code->address + i;
        uint32_t word = bytes_uint_at(code->bytes, i, ARM64_INSTRUCTION_BYTES);
        Instruction instruction = arm64_decode(bytes_from(code->bytes, i));
        int64_t page_count = (int64_t)((int32_t)(word << 8) >> 13) * 4 + (word >> 29 & 3);
        if (instruction.operation == OP_CALL || instruction.operation == OP_JUMP)
            promote(search, from, from + instruction.length + instruction.value);
        else if (instruction.operation == OP_COPY)
            promote(search, from, pages[instruction.base] + instruction.value);
        else if ((word & 0x9f000000) == 0x90000000) /* adrp */
            pages[word % REGISTER_COUNT] =
                (from / ARM64_PAGE_BYTES + page_count) * ARM64_PAGE_BYTES;
    }
}

/* Promotes the places that the file calls or has the address of. False if it has not looked. */
static bool search_file(const Search *search, const Image *image, size_t *bytes_left)
{
    const Segment *end = image->segments + image->segment_count;
    size_t bytes = 0;
    for (const Segment *segment = image->segments; segment < end; segment++)
        bytes += segment->region.bytes.left;
    if (bytes > *bytes_left ||
        (search->gap.bytes.left < MIN_SEARCHED_GAP_BYTES && bytes > SMALL_FILE_BYTES))
        return false;
    *bytes_left -= bytes;

    for (const Segment *segment = image->segments; segment < end; segment++) {
        const Region *region = &segment->region;
        if (segment->executable && image->header.e_machine == EM_X86_64)
            search_x86_code(search, region);
        else if (segment->executable)
            search_arm64_code(search, region);
        for (size_t i = -region->address % 8; i < region->bytes.left; i += 8)
            promote(search, region->address + i, bytes_uint_at(region->bytes, i, 8));
    }
    return true;
}

GArray *starts_find(const Image *image, Region gap, size_t *search_bytes_left)
{
    const Machine *machine = machine_find(image->header.e_machine);
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(Place));
    g_autoptr(GArray) no_entries = g_array_new(false, false, sizeof(uint64_t));
    Search search = {gap, g_array_append_vals(places, &(Place){.address = gap.address}, 1)};
    while (gap.bytes.left) {
        g_auto(Listing) listing;
        gap = listing_init(&listing, machine, gap, PIECE_BYTES, no_entries);
        list_places(&search, &listing);
    }
    bool has_searched = search_file(&search, image, search_bytes_left);

    GArray *starts = g_array_new(false, false, sizeof(uint64_t));
    for (guint i = 0; i < places->len; i++) {
        const Place *place = &g_array_index(places, Place, i);
        if (place->kind == PLACE_START || (place->kind == PLACE_CASE && !has_searched))
            g_array_append_val(starts, place->address);
    }
    return starts;
}
