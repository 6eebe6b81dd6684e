/* Walks the stack of a thread that ptrace has stopped, with the product's rows and unwind step. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#if defined(__x86_64__)
#define TARGET_x86_64
#else
#define TARGET_aarch64
#endif
#include "bpf/kernel/registers.h"
#include "symbolizer/unwind/spans.h"
#include "tests/unit/unwind_rig.h"

#define MAX_FRAMES 512
#define BLOCK_BYTES 4096

typedef struct {
    char *path;
    GBytes *table;
    Spans spans; /* by their offsets */
} File;

typedef struct {
    uint64_t start, end, offset;
    const File *file;
} Mapping;

typedef struct {
    pid_t pid;
    GArray *mappings;
    GHashTable *files; /* by path */
    uint64_t block_address;
    uint64_t block[BLOCK_BYTES / 8];
} Process;

typedef struct {
    uint64_t frames[MAX_FRAMES], sp[MAX_FRAMES];
    size_t depth;
    bool complete;
    bool is_inferred; /* no unwind entry describes its innermost frame */
} Stack;

static inline bool read_memory(const Process *process, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    return process_vm_readv(process->pid, &local, 1, &remote, 1, 0) > 0;
}

static inline bool read_word(UnwindContext *context, __u64 address, __u64 *word)
{
    Process *process = context->data;
    uint64_t block = address & -BLOCK_BYTES;
    if (block != process->block_address &&
        !read_memory(process, block, process->block, BLOCK_BYTES))
        return false;
    process->block_address = block;
    *word = process->block[address % BLOCK_BYTES / 8];
    return true;
}

static inline const File *find_file(Process *process, const char *path, const Mapping *mapping)
{
    File *file = g_hash_table_lookup(process->files, path);
    if (file)
        return file;
    size_t size = mapping->end - mapping->start;
    g_autofree char *vdso =
        *path == '[' ? g_memdup2((void *)getauxval(AT_SYSINFO_EHDR), size) : NULL;
    Elf *elf = vdso ? elf_memory(vdso, size) : rig_open(path);
    file = g_memdup2(&(File){.path = g_strdup(path), .table = rig_build(elf)}, sizeof(*file));
    g_hash_table_insert(process->files, file->path, file);

    Image image;
    image_init(&image, elf);
    spans_init(&file->spans, &image);
    for (Span *span = file->spans.spans; span < file->spans.spans + file->spans.count; span++) {
        uint64_t bias = span->start - image_code_offset(&image, span->start);
        span->start -= bias;
        span->end -= bias;
    }
    elf_end(elf);
    return file;
}

static inline void read_mappings(Process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", process->pid), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    g_array_set_size(process->mappings, 0);
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, '/') ?: strstr(line, "[vdso]");
        if (!name || !strstr(line, " r-xp "))
            continue;
        Mapping mapping = {.start = strtoull(line, &line, 16)};
        mapping.end = strtoull(line + 1, &line, 16);
        mapping.offset = strtoull(line + strlen(" r-xp "), NULL, 16);
        mapping.file = find_file(process, name, &mapping);
        g_array_append_val(process->mappings, mapping);
    }
}

static inline const Mapping *find_mapping(Process *process, uint64_t address)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        for (size_t i = 0; i < process->mappings->len; i++) {
            const Mapping *mapping = &g_array_index(process->mappings, Mapping, i);
            if (address >= mapping->start && address < mapping->end)
                return mapping;
        }
        read_mappings(process);
    }
    return NULL;
}

/* False if the thread has been killed. */
static inline bool read_cursor(const Process *process, struct unwind_cursor *cursor)
{
    struct saved_registers saved = {0};
    struct iovec to = {&saved, sizeof(saved)};
    bool is_read = ptrace(PTRACE_GETREGSET, process->pid, NT_PRSTATUS, &to) == 0;
    arch_dwarf_registers(&saved, cursor->regs);
    unwind_begin(cursor);
    return is_read;
}

static inline Process process_new(pid_t pid)
{
    return (Process){.pid = pid,
                     .mappings = g_array_new(false, false, sizeof(Mapping)),
                     .files = g_hash_table_new(g_str_hash, g_str_equal)};
}

static inline bool stop_thread(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0 &&
           waitid(P_PID, tid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT | __WALL) == 0;
}

static inline void walk(Process *process, struct unwind_cursor cursor, Stack *stack)
{
    enum unwind_result result = UNWIND_MOVED;
    process->block_address = 1;
    stack->depth = stack->is_inferred = 0;
    for (const Mapping *mapping; result == UNWIND_MOVED && stack->depth < MAX_FRAMES &&
                                 (mapping = find_mapping(process, unwind_address(&cursor)));) {
        UnwindContext context = {mapping->file->table, read_word, process};
        uint64_t offset = unwind_address(&cursor) - mapping->start + mapping->offset;
        const Spans *spans = &mapping->file->spans;
        size_t span = spans_find(spans, offset);
        if (!stack->depth)
            stack->is_inferred = span == spans->count || spans->spans[span].start > offset;
        stack->sp[stack->depth] = cursor.sp;
        stack->frames[stack->depth++] = cursor.pc;
        struct unwind_rule rule = rig_rule(&context, offset);
        result = unwind_step(&context, &cursor, &rule);
    }
    stack->complete = result == UNWIND_AT_ROOT;
}
