#include "capture/sampler/probe_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/fd.h"

/* The part of union bpf_attr for BPF_LINK_CREATE. */
typedef struct {
    uint32_t program, target, type, flags;
    uint64_t path, offsets, counters, cookies;
    uint32_t count, probe_flags, pid, padding;
} LinkRequest;

static int create(int program, int pid, const char *path, const uint64_t *offsets, size_t count)
{
    LinkRequest request = {program,
                           .type = PROBE_LINK_TYPE,
                           .path = (uintptr_t)path,
                           .offsets = (uintptr_t)offsets,
                           .count = count,
                           .pid = pid};
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

int probe_link_create(int program, int pid, int file, const uint64_t *offsets, size_t count)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    return create(program, pid, path, offsets, count);
}

/* A kernel that has them refuses a folder with EBADF. The change that made them serve every thread
 * also has a negative PID refused before that. */
bool probe_links_work(void)
{
    const struct bpf_insn code[] = {{BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
                                    {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = PROBE_LINK_TYPE);
    g_auto(Fd) program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, G_N_ELEMENTS(code), &options);
    const uint64_t offset = 0;
    return program >= 0 && create(program, 0, "/", &offset, 1) < 0 && errno == EBADF &&
           create(program, -1, "/", &offset, 1) < 0 && errno == EINVAL;
}
