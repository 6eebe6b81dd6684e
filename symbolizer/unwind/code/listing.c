#include "symbolizer/unwind/code/listing.h"

#include "symbolizer/bisect.h"

#define FIRST_NODES 64
#define MAX_FRAMES (1u << 15)
#define MAX_PADDING_NODES 4096
#define MIN_FRAME_SETUPS 8
#define RETURNS_PER_FRAME_SETUP 4
#define MAX_CLONE_BRANCHES 2
/* Beyond any jump inside a function. */
#define FAR_BYTES (1 << 16)

static int64_t target_offset(const Node *node)
{
    return (int64_t)node->offset + node->instruction.length + node->instruction.value;
}

/* The nodes do not grow by doubling, for their size. */
static void decode_all(Listing *listing, uint32_t enough_bytes)
{
    Bytes code = listing->code.bytes;
    uint32_t capacity = 0, offset = 0;
    int64_t open_until = enough_bytes;
    for (bool flows_on = false;
         offset < MIN(code.left, LISTING_MAX_BYTES) && (flows_on || offset <= open_until);) {
        /* Linkers fill with zeros. As an instruction, one would swallow what follows it. */
        Node node = {.offset = offset, .instruction = INSTRUCTION(OP_PADDING, 1)};
        if (flows_on || code.at[offset] || !listing->machine->call_pushes)
            node.instruction = instruction_decode(listing->machine, bytes_from(code, offset));
        if (flows_on && listing->machine->call_pushes && code.at[offset] == X86_INT3)
            node.instruction.operation = OP_TRAP;
        if (node.instruction.operation != OP_PADDING)
            flows_on = !ends_flow(node.instruction.operation);
        if (is_direct_jump(node.instruction.operation) && node.instruction.value < FAR_BYTES)
            open_until = MAX(open_until, target_offset(&node));
        if (listing->count == capacity)
            listing->nodes = g_renew(Node, listing->nodes, capacity += capacity / 16 + FIRST_NODES);
        listing->nodes[listing->count++] = node;
        offset += node.instruction.length;
    }
    listing->code.bytes.left = offset;
}

uint32_t listing_find(const Listing *listing, uint64_t address)
{
    uint64_t offset = address - listing->code.address;
    if (offset >= listing->code.bytes.left)
        return NO_NODE;
    uint32_t index = COUNT_WHILE(i, listing->count, listing->nodes[i].offset < offset);
    return index == listing->count ? NO_NODE : index;
}

uint32_t listing_target(const Listing *listing, uint32_t index)
{
    Operation operation = listing_operation(listing, index);
    if (!is_direct_jump(operation) && operation != OP_CALL && operation != OP_LAST_CALL)
        return NO_NODE;
    return listing_find(listing, listing->code.address + target_offset(&listing->nodes[index]));
}

uint32_t listing_skip_padding(const Listing *listing, uint32_t index)
{
    for (int i = 0; i < MAX_PADDING_NODES && listing_operation(listing, index) == OP_PADDING; i++)
        index++;
    return index;
}

uint32_t listing_before_padding(const Listing *listing, uint32_t index)
{
    for (int i = 0; i < MAX_PADDING_NODES && listing_operation(listing, index - 1) == OP_PADDING;
         i++)
        index--;
    return index - 1;
}

bool listing_flows_to(const Listing *listing, uint32_t index)
{
    Operation before = listing_operation(listing, listing_before_padding(listing, index));
    return !ends_flow(before) && before != OP_LAST_CALL;
}

static void mark_entries(Listing *listing, const GArray *entries)
{
    const uint64_t *addresses = (const uint64_t *)entries->data;
    for (size_t i = COUNT_WHILE(n, entries->len, addresses[n] < listing->code.address);
         i < entries->len && addresses[i] < region_end(&listing->code); i++) {
        uint32_t index = listing_find(listing, addresses[i]);
        if (index != NO_NODE)
            listing->nodes[index].is_entry = true;
    }
    for (uint32_t i = 0; i < listing->count; i++) {
        uint32_t target = listing_target(listing, i);
        if (target != NO_NODE && listing_operation(listing, i) == OP_CALL)
            listing->nodes[target].is_entry = listing->nodes[target].is_called = true;
        else if (target != NO_NODE)
            listing->nodes[target].is_target = true;
    }
}

/* A call that is followed by a function does not return, and then no call of the same target does.
 */
static void mark_last_calls(Listing *listing)
{
    Node *nodes = listing->nodes;
    g_autoptr(GHashTable) never_return = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < listing->count; i++) {
        uint32_t next = listing_operation(listing, i) == OP_CALL
                            ? listing_skip_padding(listing, i + 1)
                            : NO_NODE;
        if (next < listing->count && nodes[next].is_entry)
            g_hash_table_add(never_return, GSIZE_TO_POINTER(target_offset(&nodes[i])));
    }
    for (Node *node = nodes; node < nodes + listing->count; node++) {
        if (node->instruction.operation == OP_CALL &&
            g_hash_table_contains(never_return, GSIZE_TO_POINTER(target_offset(node))))
            node->instruction.operation = OP_LAST_CALL;
        node->starts_function = node->is_entry || node->instruction.opens_function;
    }
}

/* Both threads return from clone to the same instruction, and test its result. glibc for x86-64
 * ends its unwind entry just before the system call for that reason; musl clears FP next. */
static void mark_clone(Listing *listing, uint32_t call)
{
    uint32_t end = call + 2;
    if (listing_operation(listing, end) != OP_BRANCH ||
        (call && listing_operation(listing, end + 1) != OP_CLEAR_FP))
        return;
    for (int i = 0; i < MAX_CLONE_BRANCHES && listing_operation(listing, end) == OP_BRANCH; i++)
        end++;
    for (uint32_t i = call + 1; i < end; i++)
        listing->nodes[i].follows_clone = true;
    end += listing_operation(listing, end) == OP_RETURN;
    if (listing_operation(listing, end) == OP_CLEAR_FP)
        listing->nodes[end].follows_clone = true;
}

/* To hand-written code FP is a register like any other, and its callers may have saved it. */
static void mark_roots(Listing *listing)
{
    for (uint32_t i = 0; i < listing->count; i++) {
        Node *node = &listing->nodes[i];
        if (node->instruction.operation == OP_SYSTEM_CALL && listing->machine->call_pushes)
            mark_clone(listing, i);
        uint32_t start = i - (i && node[-1].instruction.opens_function);
        if (node->instruction.operation == OP_CLEAR_FP && !node->follows_clone &&
            (listing_flows_to(listing, start) || listing->nodes[start].is_called))
            node->instruction.operation = OP_OTHER;
    }
}

/* Whether enough of the functions save FP and then point it there. */
static bool keeps_frame_pointers(const Listing *listing)
{
    const Machine *machine = listing->machine;
    size_t setups = 0, returns = 0;
    for (uint32_t i = 0; i < listing->count; i++) {
        setups += listing_moves(listing, i, OP_COPY, machine->fp, machine->sp) &&
                  listing_moves(listing, i - 1, OP_STORE, machine->fp, machine->sp);
        returns += listing_operation(listing, i) == OP_RETURN;
    }
    return setups >= MIN_FRAME_SETUPS && setups * RETURNS_PER_FRAME_SETUP >= returns;
}

static guint hash_frame(const void *frame)
{
    uint64_t words[sizeof(Frame) / sizeof(uint64_t)], hash = 0;
    memcpy(words, frame, sizeof(words));
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
    return hash >> 32;
}

static gboolean same_frame(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Frame)) == 0;
}

uint32_t listing_add_frame(Listing *listing, const Frame *frame)
{
    void *number = GUINT_TO_POINTER(NO_FRAME);
    if (!g_hash_table_lookup_extended(listing->frame_numbers, frame, NULL, &number) &&
        listing->frames->len < MAX_FRAMES) {
        Frame *copy = g_memdup2(frame, sizeof(*frame));
        number = GUINT_TO_POINTER(listing->frames->len);
        g_hash_table_insert(listing->frame_numbers, copy, number);
        g_ptr_array_add(listing->frames, copy);
    }
    return GPOINTER_TO_UINT(number);
}

Region listing_init(Listing *listing, const Machine *machine, Region code, uint32_t enough_bytes,
                    const GArray *entries)
{
    *listing = (Listing){machine, code, .frames = g_ptr_array_new_with_free_func(g_free),
                         .frame_numbers = g_hash_table_new(hash_frame, same_frame)};
    listing_add_frame(listing, &(Frame){0});
    decode_all(listing, enough_bytes);
    mark_entries(listing, entries);
    mark_last_calls(listing);
    mark_roots(listing);
    listing->keeps_frame_pointers = keeps_frame_pointers(listing);
    return (Region){region_end(&listing->code), bytes_from(code.bytes, listing->code.bytes.left)};
}

void listing_clear(Listing *listing)
{
    g_free(listing->nodes);
    g_hash_table_unref(listing->frame_numbers);
    g_ptr_array_unref(listing->frames);
}
