/* What the sampler would send from a large, busy host, for replay.h.
 *
 * Each container image is a program and libc: real files, under ids of their own, so that
 * each is named apart. A stack is a walk through a made-up call graph whose frames lie
 * in the files' code. It starts with roots that the whole image shares, and fans out from there. */
#pragma once

#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "capture/intake/router.h"

#define PROCESSES 5000
#define SERVICES 200
#ifndef IMAGES
#define IMAGES 40
#endif
#define THREAD_NAMES 4 /* of a service */
#define HOT_STACKS 8   /* likewise */

#define ROOT_FRAMES 6
#define MIN_USER_DEPTH 18
#define MAX_USER_DEPTH 32
#define LIBC_FRAMES 2 /* at each end of a stack */
#define CALL_SITES 64 /* of an image, at each depth */
#define LEAF_SITES 1024
#define KERNEL_DEPTH 12
#define KERNEL_STACKS 4096
#define KERNEL_SITES 256 /* at each depth */
#define KERNEL_TEXT_BYTES (8 * MIB)

typedef struct {
    const char *path;
    uint64_t text_offset, text_bytes;
    struct file_identity identity;
} Code;

typedef struct {
    Router *router;
    Code libc, *programs;
    size_t program_count;
    enum stream stream;
    unsigned hz;
    unsigned tail_percent; /* of the samples, whose stacks are not among the hot ones */
    uint64_t samples;

    /* The sampler's maps. */
    uint64_t *sent;
    GByteArray *ring;   /* each message after its size */
    GHashTable *counts; /* a struct count_key, with its struct count after it */
} Host;

typedef struct {
    struct count_key key;
    struct count count;
} Counted;

static uint64_t scramble(uint64_t a, uint64_t b)
{
    uint64_t x = (a + 1) * 0x9e3779b97f4a7c15ULL + b;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
    return x ^ x >> 32;
}

static Code code_open(const char *path, Sampler *sampler)
{
    Code code = {.path = path};
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
            header.sh_size > code.text_bytes) {
            code.text_offset = header.sh_offset;
            code.text_bytes = header.sh_size;
        }
    }
    elf_end(elf);

    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (!code.text_bytes || !sampler_identify(sampler, page, &code.identity))
        g_error("%s is no program", path);
    munmap(page, 1);
    return code;
}

static void send_message(Host *host, struct message *message, enum message_type type, size_t size)
{
    message->type = type;
    message->epoch = host->router->open->epoch;
    g_byte_array_append(host->ring, (const guint8 *)&size, sizeof(size));
    g_byte_array_append(host->ring, (const guint8 *)message, size);
}

static void read_ring(Host *host)
{
    for (size_t at = 0; at < host->ring->len;) {
        const size_t *size = (const void *)(host->ring->data + at);
        router_take_message((const void *)(size + 1), *size, host->router);
        at += sizeof(*size) + *size;
    }
    g_byte_array_set_size(host->ring, 0);
}

/* Whether `id` is new in this epoch. As in the sampler, one that is pushed out is sent again. */
static bool mark_sent(Host *host, uint64_t id)
{
    uint64_t token = scramble(host->router->open->epoch, id);
    uint64_t *place = &host->sent[token % host->router->tables->budget.sent_ids];
    bool is_new = *place != token;
    *place = token;
    return is_new;
}

static void send_path(Host *host, enum message_type type, uint64_t id, const char *path,
                      const Code *code)
{
    struct path_message message = {.head.id = id, .identity = code->identity};
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    for (guint i = g_strv_length(names); i-- > 0;)
        message.length += g_strlcpy(message.names + message.length, names[i], NAME_BYTES) + 1;
    send_message(host, &message.head, type, sizeof(message));
}

static uint32_t file_id(unsigned image, bool is_libc)
{
    return FILE_FIRST + 2 * image + is_libc;
}

static const Code *code_of(const Host *host, unsigned image, bool is_libc)
{
    g_assert(host->program_count);
    return is_libc ? &host->libc : &host->programs[image % host->program_count];
}

static void report_files(Host *host)
{
    for (unsigned i = 0; i < 2 * IMAGES; i++) {
        const Code *code = code_of(host, i / 2, i % 2);
        send_path(host, MESSAGE_FILE, file_id(i / 2, i % 2), code->path, code);
    }
    read_ring(host);
}

typedef struct {
    struct stack_message message;
    uint64_t frames[MAX_USER_DEPTH];
} StackMessage;

static uint64_t send_stack(Host *host, StackMessage *stack)
{
    uint64_t id = 0;
    for (uint32_t i = 0; i < stack->message.depth; i++)
        id = scramble(id, stack->frames[i]);
    stack->message.head.id = id;
    if (mark_sent(host, id))
        send_message(host, &stack->message.head, MESSAGE_STACK,
                     sizeof(stack->message) + stack->message.depth * sizeof(uint64_t));
    return id;
}

/* A function has one usual callee, which it calls three times in four, and three others. */
static uint64_t next_site(uint64_t site, uint64_t dice, uint64_t sites)
{
    return scramble(site, dice % 4 ? 0 : 1 + dice / 4 % 3) % sites;
}

static uint64_t send_user_stack(Host *host, unsigned image, uint64_t seed)
{
    uint32_t depth = MIN_USER_DEPTH + seed % (MAX_USER_DEPTH - MIN_USER_DEPTH + 1);
    StackMessage stack = {.message.depth = depth};
    uint64_t site = 0;
    for (uint32_t level = 0; level < depth; level++) {
        uint32_t height = depth - 1 - level;
        if (level >= ROOT_FRAMES)
            site = height ? next_site(site + level * CALL_SITES, scramble(seed, level), CALL_SITES)
                          : (site * CALL_SITES + scramble(seed, level) % CALL_SITES) % LEAF_SITES;
        bool is_libc = level < LIBC_FRAMES || (height < LIBC_FRAMES && seed >> 63);
        const Code *code = code_of(host, image, is_libc);
        uint64_t place = scramble(scramble(image, height < LIBC_FRAMES ? ~height : level), site);
        stack.frames[height] =
            MAKE_FRAME(TAG_FILE, (uint64_t)file_id(image, is_libc) << 32 |
                                     (code->text_offset + place % code->text_bytes));
    }
    return send_stack(host, &stack);
}

static uint64_t send_kernel_stack(Host *host, uint64_t seed)
{
    uint64_t text = sampler_kernel_text(host->router->tables->sampler), site = 0;
    StackMessage stack = {.message.depth = KERNEL_DEPTH};
    for (uint32_t level = 0; level < KERNEL_DEPTH; level++) {
        site = next_site(site + level * KERNEL_SITES, scramble(seed, level), KERNEL_SITES);
        stack.frames[KERNEL_DEPTH - 1 - level] =
            MAKE_FRAME(TAG_KERNEL, text + scramble(level, site) % KERNEL_TEXT_BYTES);
    }
    return send_stack(host, &stack);
}

static void send_owner(Host *host, unsigned service, struct count_key *key)
{
    const Code *program = code_of(host, service % IMAGES, false);
    key->cgroup = scramble(MESSAGE_CGROUP, service);
    key->executable = scramble(MESSAGE_EXECUTABLE, service % IMAGES);
    if (mark_sent(host, key->executable))
        send_path(host, MESSAGE_EXECUTABLE, key->executable, program->path, program);
    if (mark_sent(host, key->cgroup)) {
        g_autofree char *path = g_strdup_printf("/system.slice/app%u.service", service);
        send_path(host, MESSAGE_CGROUP, key->cgroup, path, program);
    }
}

/* The continuous stream counts a process under its cgroup, program and thread name, and a
 * capture under its ids too. The stacks that end in libc, which is half of them, go on in the
 * kernel. */
static void take_sample(Host *host)
{
    uint64_t dice = scramble(0, host->samples++);
    unsigned service = dice % PROCESSES % SERVICES;
    bool is_hot = (dice >> 32) % 100 >= host->tail_percent;
    uint64_t seed = scramble(service, is_hot ? (dice >> 48) % HOT_STACKS : dice);

    Counted fresh = {.key.user_stack = send_user_stack(host, service % IMAGES, seed)};
    if (seed >> 63)
        fresh.key.kernel_stack = send_kernel_stack(host, (seed >> 32) % KERNEL_STACKS);
    send_owner(host, service, &fresh.key);
    strcpy(fresh.key.thread_name, "worker-0");
    fresh.key.thread_name[strlen("worker-")] += (seed >> 16) % THREAD_NAMES;
    fresh.key.stream = host->stream;
    if (host->stream == STREAM_BURST) {
        fresh.key.pid = (1 + dice % PROCESSES) * THREAD_NAMES;
        fresh.key.tid = fresh.key.pid + (seed >> 16) % THREAD_NAMES;
    }

    Counted *counted = g_hash_table_lookup(host->counts, &fresh);
    if (!counted)
        g_hash_table_add(host->counts, counted = g_memdup2(&fresh, sizeof(fresh)));
    counted->count.samples++;
    counted->count.weight += NS_PER_S / host->hz;
}

static guint hash_counted(const void *data)
{
    const struct count_key *key = data;
    return key->user_stack ^ key->cgroup;
}

static gboolean same_counted(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct count_key)) == 0;
}
