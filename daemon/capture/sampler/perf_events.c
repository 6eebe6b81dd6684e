#include "capture/sampler/perf_events.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/sampler/features.h"
#include "capture/sampler/host.h"

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"

struct PerfEvents {
    pid_t child; /* 0 if none is needed */
    int socket;
    uint32_t uprobe_type; /* or 0 */
    GMutex lock;
};

/* A request or its reply, either of which may come with a descriptor. */
typedef struct {
    int64_t cpu, pid; /* one of them is -1: a clock is on a CPU, and a probe in a process */
    uint64_t period_ns, tag, offset;
    int64_t cause; /* errno, or 0 */
} Message;

static void keep_capabilities(uint64_t kept)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct data[2] = {{kept, kept, 0}, {kept >> 32, kept >> 32, 0}};
    syscall(SYS_capset, &header, data);
}

void drop_start_capabilities(void)
{
    uint64_t held = held_capabilities();
    uint64_t narrower = CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(CHECKPOINT_RESTORE);
    if ((held & narrower) == narrower)
        held &= ~CAPABILITY(SYS_ADMIN);
    keep_capabilities(held & ~(CAPABILITY(SYSLOG) | CAPABILITY(SYS_RESOURCE)));
}

static int open_event(const PerfEvents *events, Message request, int file)
{
    char path[32];
    g_snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    struct perf_event_attr attributes = {
        .type = file < 0 ? PERF_TYPE_SOFTWARE : events->uprobe_type,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK, /* 0, which for a probe means no return probe */
        .config1 = file < 0 ? request.tag : (uintptr_t)path,
        .config2 = request.offset,
        .sample_period = request.period_ns,
        .disabled = 1,
    };
    return syscall(SYS_perf_event_open, &attributes, (int)request.pid, (int)request.cpu, -1,
                   PERF_FLAG_FD_CLOEXEC);
}

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Rights;

static bool send_message(int socket, Message message, int fd)
{
    Rights rights = {.bytes = {0}};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
    struct msghdr out = {.msg_iov = &(struct iovec){&message, sizeof(message)},
                         .msg_iovlen = 1,
                         .msg_control = &rights,
                         .msg_controllen = fd < 0 ? 0 : sizeof(rights)};
    return sendmsg(socket, &out, MSG_NOSIGNAL) > 0;
}

/* `fd` becomes -1 if none came. */
static bool receive_message(int socket, Message *message, int *fd)
{
    Rights rights;
    struct msghdr in = {.msg_iov = &(struct iovec){message, sizeof(*message)},
                        .msg_iovlen = 1,
                        .msg_control = &rights,
                        .msg_controllen = sizeof(rights)};
    *fd = -1;
    bool has_come = recvmsg(socket, &in, MSG_CMSG_CLOEXEC) > 0;
    if (has_come && CMSG_FIRSTHDR(&in))
        memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
    return has_come;
}

/* Ends when the daemon's end of the socket closes. */
static G_NORETURN void serve(const PerfEvents *events, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "smolder-clocks");
    keep_capabilities(held_capabilities() & (CAPABILITY(SYS_ADMIN) | CAPABILITY(PERFMON)));
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);

    Message request;
    for (int file; receive_message(STDIN_FILENO, &request, &file); close(file)) {
        int fd = open_event(events, request, file);
        send_message(STDIN_FILENO, (Message){.cause = fd < 0 ? errno : 0}, fd);
        close(fd);
    }
    _exit(0);
}

PerfEvents *perf_events_new(GError **error)
{
    g_autofree PerfEvents *events = g_new0(PerfEvents, 1);
    g_autofree char *type = NULL;
    if (g_file_get_contents(UPROBE_TYPE_PATH, &type, NULL, NULL))
        events->uprobe_type = g_ascii_strtoull(type, NULL, 10);
    Host host = host_inspect();
    if (!host_timers_need_system_admin(&host) &&
        (!(host.capabilities & CAPABILITY(SYS_ADMIN)) || features_link_many_probes()))
        return g_steal_pointer(&events);

    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child < 0) {
        fail_errno(error, "cannot start the process that opens timers");
        return NULL;
    }
    if (child == 0)
        serve(events, ends[1]);
    close(ends[1]);

    events->child = child;
    events->socket = ends[0];
    return g_steal_pointer(&events);
}

void perf_events_free(PerfEvents *events)
{
    if (events && events->child) {
        shutdown(events->socket, SHUT_RDWR);
        close(events->socket);
        waitpid(events->child, NULL, 0);
    }
    g_free(events);
}

static int have_opened(PerfEvents *events, Message request, int file)
{
    if (!events->child)
        return open_event(events, request, file);
    Message reply = {.cause = EPIPE};
    int fd = -1;
    g_mutex_lock(&events->lock);
    if (send_message(events->socket, request, file))
        receive_message(events->socket, &reply, &fd);
    g_mutex_unlock(&events->lock);
    errno = (int)reply.cause ?: EMFILE;
    return fd;
}

int perf_events_open(PerfEvents *events, int cpu, uint64_t period_ns, uint64_t tag)
{
    return have_opened(events, (Message){cpu, -1, period_ns, .tag = tag}, -1);
}

int perf_events_open_probe(PerfEvents *events, int pid, int file, uint64_t offset)
{
    errno = EOPNOTSUPP;
    return events->uprobe_type ? have_opened(events, (Message){-1, pid, .offset = offset}, file)
                               : -1;
}
