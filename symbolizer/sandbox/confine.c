#include "symbolizer/sandbox/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbolizer/error.h"

#define MAX_DESCRIPTORS 16

/* libseccomp leaves out a call that the architecture lacks, as arm64 does poll. There is no stat:
 * glibc's fstat is newfstatat, which also takes a path. */
static const int PLAIN_CALLS[] = {
    SCMP_SYS(brk),          SCMP_SYS(clock_gettime),   SCMP_SYS(close),
    SCMP_SYS(exit),         SCMP_SYS(exit_group),      SCMP_SYS(futex),
    SCMP_SYS(getpid),       SCMP_SYS(getrandom),       SCMP_SYS(gettid),
    SCMP_SYS(lseek),        SCMP_SYS(mremap),          SCMP_SYS(munmap),
    SCMP_SYS(poll),         SCMP_SYS(ppoll),           SCMP_SYS(pread64),
    SCMP_SYS(setitimer),    SCMP_SYS(restart_syscall), SCMP_SYS(rt_sigprocmask),
    SCMP_SYS(rt_sigreturn),
};

static bool drop_capabilities(void)
{
    /* The ambient set empties with the permitted one. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

static bool lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(value, limit.rlim_max);
    return setrlimit(resource, &limit) == 0;
}

/* RLIMIT_DATA counts private writable memory, so a large file can still be mapped for reading. */
static bool limit_memory(size_t more_bytes)
{
    g_autofree char *sizes = NULL;
    size_t data_pages;
    return g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) &&
           sscanf(sizes, "%*u %*u %*u %*u %*u %zu", &data_pages) == 1 &&
           lower_limit(RLIMIT_DATA, data_pages * getpagesize() + more_bytes);
}

static bool filter_calls(int socket)
{
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } guarded[] = {
        {SCMP_SYS(sendmsg), SCMP_A0(SCMP_CMP_EQ, socket)},
        {SCMP_SYS(recvmsg), SCMP_A0(SCMP_CMP_EQ, socket)},
        {SCMP_SYS(madvise), SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED)},
        {SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return false;

    /* Shared and stack-like mappings would escape RLIMIT_DATA. */
    int result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
                                  SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0));
    /* Its own limit on memory, which it cannot raise past the hard one. */
    if (result == 0)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 2,
                                  SCMP_A0_32(SCMP_CMP_EQ, 0), SCMP_A1_32(SCMP_CMP_EQ, RLIMIT_DATA));
    for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(PLAIN_CALLS); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, PLAIN_CALLS[i], 0);
    for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(guarded); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, guarded[i].call, 1, guarded[i].condition);
    /* This sets no_new_privs too. */
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result == 0;
}

bool sandbox_enter(int socket, size_t memory_bytes, GError **error)
{
    if (limit_memory(memory_bytes) && lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS) &&
        lower_limit(RLIMIT_CORE, 0) && drop_capabilities() && prctl(PR_SET_DUMPABLE, 0) == 0 &&
        filter_calls(socket))
        return true;
    g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM,
                "cannot sandbox the symbolizer: %s", g_strerror(errno));
    return false;
}

void sandbox_withhold(size_t bytes)
{
    struct rlimit limit;
    if (prlimit(0, RLIMIT_DATA, NULL, &limit) < 0)
        return;
    /* A limit of 0 is none. */
    limit.rlim_cur = limit.rlim_max - MIN(bytes, limit.rlim_max - 1);
    prlimit(0, RLIMIT_DATA, &limit, NULL);
}
