/* The capture's tables over a sampler and an opener that do only what the test tells them. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "capture/intake/drain.h"
#include "capture/kinds/kinds.h"
#include "symbolizer/unwind_row.h"

#define RIG_FILES 64

typedef struct {
    struct count_key key;
    struct count count;
} Counted;

struct Sampler {
    struct file_entry files[RIG_FILES]; /* by id, which is also the inode; zeros once forgotten */
    unsigned layouts, max_layouts;
    int wake_fd;

    GMutex lock; /* over the rest */
    GQueue messages;
    GArray *slots[2];
    unsigned slot;
    uint32_t epoch;
    Counted open_event; /* counted at each epoch's end, if it has a weight */
};

struct Opener {
    OpenHandler handle;
    void *context;
    unsigned requests;
};

static Sampler sampler;
static Opener opener;
static Tables tables;

void sampler_set_file(Sampler *fake, const struct file_key *key G_GNUC_UNUSED,
                      struct file_entry entry)
{
    fake->files[entry.id] = entry;
}

void sampler_forget_file(Sampler *fake, const struct file_key *key)
{
    fake->files[key->inode] = (struct file_entry){0};
}

bool sampler_set_layout(Sampler *fake, uint32_t file G_GNUC_UNUSED,
                        const struct runtime_facts *facts)
{
    if (facts && fake->layouts == fake->max_layouts)
        return false;
    fake->layouts += facts ? 1 : -1;
    return true;
}

int sampler_wake_fd(Sampler *fake)
{
    return fake->wake_fd;
}

static GBytes *next_message(Sampler *fake)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&fake->lock);
    return g_queue_pop_head(&fake->messages);
}

void sampler_read_messages(Sampler *fake, MessageHandler handle, void *context)
{
    eventfd_read(fake->wake_fd, &(eventfd_t){0});
    for (GBytes *message; (message = next_message(fake)); g_bytes_unref(message))
        handle(g_bytes_get_data(message, NULL), g_bytes_get_size(message), context);
}

void sampler_swap(Sampler *fake, uint32_t epoch)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&fake->lock);
    fake->slot ^= 1;
    fake->epoch = epoch;
}

void sampler_drain(Sampler *fake, CountHandler handle, void *context, uint64_t taken[STREAM_COUNT])
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&fake->lock);
    GArray *old = fake->slots[fake->slot ^ 1];
    for (guint i = 0; i < old->len; i++) {
        const Counted *counted = &g_array_index(old, Counted, i);
        taken[counted->key.stream] += counted->key.kind == KIND_CPU ? counted->count.samples : 0;
        handle(&counted->key, &counted->count, context);
    }
    g_array_set_size(old, 0);
}

static inline void rig_count(Counted counted)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler.lock);
    g_array_append_val(sampler.slots[sampler.slot], counted);
}

static inline void rig_send(const void *message, size_t size, bool wake)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler.lock);
    g_queue_push_tail(&sampler.messages, g_bytes_new(message, size));
    if (wake)
        eventfd_write(sampler.wake_fd, 1);
}

static bool count_open_event(Sampler *fake, CatchUp catch_up G_GNUC_UNUSED)
{
    if (fake->open_event.count.weight)
        rig_count(fake->open_event);
    return fake->open_event.count.weight;
}

const KindDriver *const KIND_DRIVERS[KIND_COUNT] = {
    [KIND_CPU] = &(const KindDriver){0},
    [KIND_OFF_CPU] = &(const KindDriver){.count_open = count_open_event},
};

bool kinds_count_open(Sampler *fake, CatchUp catch_up)
{
    return count_open_event(fake, catch_up);
}

void sampler_name_kernel(Sampler *fake G_GNUC_UNUSED, const struct kernel_code *codes G_GNUC_UNUSED,
                         size_t count, KernelName *names)
{
    memset(names, 0, count * sizeof(*names));
}

void sampler_wait(Sampler *fake G_GNUC_UNUSED)
{
}

/* No test leads to these, but the linker asks for them. */
void sampler_set_selection(Sampler *fake G_GNUC_UNUSED, enum selection selection G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

void sampler_set_verdict(Sampler *fake G_GNUC_UNUSED, const struct verdict_key *key G_GNUC_UNUSED,
                         uint32_t verdict G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

bool sampler_run(const struct bpf_program *program G_GNUC_UNUSED)
{
    g_assert_not_reached();
}

Opener *opener_new(Sampler *fake G_GNUC_UNUSED, OpenHandler handle, void *context)
{
    opener = (Opener){handle, context, 0};
    return &opener;
}

void opener_free(Opener *fake G_GNUC_UNUSED)
{
}

bool opener_submit(Opener *fake, const OpenRequest *request G_GNUC_UNUSED)
{
    fake->requests++;
    return true;
}

FileStamp file_stamp(int fd G_GNUC_UNUSED)
{
    return (FileStamp){0};
}

static inline void rig_report(uint32_t id, const char *path, uint32_t epoch)
{
    struct path_message message = {.head = {.id = id, .epoch = epoch}, .identity.key.inode = id};
    files_report(tables.files, &message, path);
}

/* Answers the request to open a file, with 0 or an errno value. */
static inline void rig_open(uint32_t id, int error)
{
    OpenResult result = {error ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC), -1, .error = error};
    opener.handle(id, &result, opener.context);
}

bool sampler_add_slabs(Sampler *fake G_GNUC_UNUSED, uint32_t first G_GNUC_UNUSED,
                       uint32_t count G_GNUC_UNUSED, void *memory G_GNUC_UNUSED)
{
    return true;
}

void sampler_remove_slab(Sampler *fake G_GNUC_UNUSED, uint32_t slab G_GNUC_UNUSED)
{
}

/* In a file with the rig's table, a function at CALLEE has a frame of 16 bytes, and one at ROOT
 * ends the stack. */
#define CALLEE 0x10
#define ROOT 0x110

static inline void rig_load_table(uint32_t id)
{
    const struct {
        struct unwind_header header;
        uint32_t pages[2], rows[2];
        struct unwind_rule rules[3];
    } table = {
        {.page_count = 1, .rows_at = 6, .rules_at = 8},
        {0, 2},
        {1 << UNWIND_PAGE_BITS, 2 << UNWIND_PAGE_BITS | 0x100},
        {{.kind = UNWIND_NONE},
         {16, .ra_offset = -8, UNWIND_SAME, UNWIND_SAME, .kind = UNWIND_CALL,
          .cfa_reg = ARCH_REG_SP},
         {.kind = UNWIND_ROOT}},
    };
    g_autoptr(GBytes) bytes = g_bytes_new(&table, sizeof(table));
    g_auto(Lease) job = {ACCOUNT_WORK, 0};
    lease_resize(&job, row_pool_price(sizeof(table)));
    g_assert_cmpint(row_pool_add(tables.rows, id, bytes, &job), ==, ROWS_ADDED);
}

#define CODE_AT 0x400000
#define STACK_AT 0x7f0000

/* A sample in the CALLEE of a file, which its ROOT has called. */
typedef struct {
    struct block_message block;
    struct unfinished_message walk;
    struct stack_message so_far;
} FirstSight;

static inline FirstSight rig_first_sight(uint64_t id, uint32_t file, uint32_t epoch)
{
    FirstSight sight = {
        .block = {{MESSAGE_STACK_BLOCK, 0, epoch, id}, STACK_AT, {0, CODE_AT + ROOT + 1}},
        .walk = {.head = {MESSAGE_UNFINISHED_STACK, 0, epoch, id},
                 .mapping_count = 1,
                 .mappings = {{CODE_AT, CODE_AT + 0x400, CODE_AT, .file = file}}},
    };
    sight.walk.cursor.regs[ARCH_REG_PC] = CODE_AT + CALLEE;
    sight.walk.cursor.regs[ARCH_REG_SP] = STACK_AT;
    sight.walk.cursor.own_stack = (struct range){STACK_AT, STACK_AT + STACK_BLOCK_BYTES};
    unwind_begin(&sight.walk.cursor);
    return sight;
}

static inline uint64_t rig_frame(uint32_t file, uint32_t offset)
{
    return MAKE_FRAME(TAG_FILE, (uint64_t)file << 32 | offset);
}

/* The vDSO takes one of the open files, and its table is not waited for. */
static inline void rig_start(Limits limits)
{
    sampler =
        (Sampler){.max_layouts = 1, .wake_fd = eventfd(0, EFD_NONBLOCK), .epoch = FIRST_EPOCH};
    for (int i = 0; i < 2; i++)
        sampler.slots[i] = g_array_new(false, false, sizeof(Counted));
    tables = (Tables){.budget = budget_plan(&limits), .sampler = &sampler};
    tables.files = files_new(&sampler, &tables.budget);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, FILE_VDSO);
    g_assert_cmpuint(files_next_wanted(tables.files, 0), ==, FILE_NONE);
    tables.rows = row_pool_new(tables.budget.row_pool, &sampler, tables.files);
    tables.dictionary = dictionary_new(ACCOUNT_PATHS, tables.budget.epoch_texts);
    tables.runtimes = runtimes_new(&(RuntimeSetup){&sampler, .budget = &tables.budget});
}

static inline void rig_stop(void)
{
    runtimes_free(tables.runtimes);
    dictionary_free(tables.dictionary);
    row_pool_free(tables.rows);
    files_free(tables.files);
    for (int i = 0; i < 2; i++)
        g_array_unref(sampler.slots[i]);
    close(sampler.wake_fd);
}
