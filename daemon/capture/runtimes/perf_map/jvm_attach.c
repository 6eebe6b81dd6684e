#include "capture/runtimes/perf_map/jvm_attach.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"

#define PATIENCE_S 3
#define POLL_US 10000
#define ANSWER_BYTES 256

/* The protocol's version, a command and three arguments, each ended by NUL. */
static const char REQUEST[] = "1\0jcmd\0Compiler.perfmap\0\0";

typedef struct {
    const ProcessFacts *jvm;
    int tmp_fd;
    GError **error;
    AttachResult on_failure;
} Attach;

/* An O_PATH descriptor, or -1. */
static int find_socket(const Attach *attach)
{
    g_autofree char *name = g_strdup_printf(".java_pid%u", attach->jvm->inner_pid);
    g_auto(Fd) fd = openat(attach->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool is_its_own = fd >= 0 && !fstat(fd, &status) && S_ISSOCK(status.st_mode) &&
                      status.st_uid == attach->jvm->uid;
    return is_its_own ? g_steal_fd(&fd) : -1;
}

/* A connection to the JVM itself, or -1: the socket may be left from an earlier process. */
static int connect_to_jvm(const Attach *attach)
{
    g_auto(Fd) path_fd = find_socket(attach);
    if (path_fd < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
    g_auto(Fd) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = PATIENCE_S};
    struct ucred peer;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ||
        (uint32_t)peer.pid != attach->jvm->pid)
        return -1;
    return g_steal_fd(&fd);
}

/* A pidfd, or -1. SIGQUIT kills a process that does not catch it, and other JVMs dump their state.
 * The descriptor comes first, so that the facts are about the process that it holds. */
static int open_ready_hotspot(const ProcessFacts *jvm)
{
    g_auto(Fd) process = pidfd_open(jvm->pid, 0);
    ProcessFacts now;
    bool is_ready = process >= 0 && process_has_thread(jvm->pid, "VM Thread") &&
                    process_has_thread(jvm->pid, "Signal Dispatch") &&
                    process_read_facts(jvm->pid, jvm->started_ns, &now) && now.catches_quit;
    return is_ready ? g_steal_fd(&process) : -1;
}

static bool wait_for_listener(const Attach *attach, Fd *connection)
{
    int64_t deadline_ns = monotonic_ns() + PATIENCE_S * NS_PER_S;
    while ((*connection = connect_to_jvm(attach)) < 0 && monotonic_ns() < deadline_ns)
        g_usleep(POLL_US);
    return *connection >= 0 || fail(attach->error, "it did not open its attach socket");
}

/* SIGQUIT starts the listener if a certain file exists. Otherwise it prints a thread dump. */
static bool start_listener(Attach *attach, Fd *connection)
{
    g_auto(Fd) process = open_ready_hotspot(attach->jvm);
    if (process < 0)
        return fail(attach->error,
                    "it is still starting, or is not a HotSpot JVM that handles SIGQUIT");

    attach->on_failure = ATTACH_REFUSED;
    g_autofree char *name = g_strdup_printf(".attach_pid%u", attach->jvm->inner_pid);
    unlinkat(attach->tmp_fd, name, 0);
    g_auto(Fd) trigger = openat(attach->tmp_fd, name, O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (trigger < 0)
        return fail_errno(attach->error, "cannot create its /tmp/%s", name);
    bool is_listening = pidfd_send_signal(process, SIGQUIT, NULL, 0)
                            ? fail_errno(attach->error, "cannot signal it")
                            : wait_for_listener(attach, connection);
    unlinkat(attach->tmp_fd, name, 0);
    if (is_listening)
        attach->on_failure = ATTACH_LATER;
    return is_listening;
}

/* The answer is a status line, then the command's output. The map is whole when that ends. */
static bool converse(Attach *attach, int connection)
{
    char answer[ANSWER_BYTES] = {0};
    if (send(connection, REQUEST, sizeof(REQUEST), MSG_NOSIGNAL) < 0 ||
        recv(connection, answer, sizeof(answer) - 1, MSG_WAITALL) <= 0)
        return fail(attach->error, "it did not answer");
    if (g_str_has_prefix(answer, "0\n") && !strstr(answer, "Exception"))
        return true;
    attach->on_failure = ATTACH_REFUSED;
    return fail(attach->error, "it has no Compiler.perfmap, which came with Java 16");
}

/* A JVM talks only to its own user, and as that user we can do no more in its /tmp than it can.
 * The raw calls change this thread alone, where the C library's would change all. */
static bool become_its_user(Attach *attach)
{
    if (!syscall(SYS_setresgid, -1, attach->jvm->gid, -1) &&
        !syscall(SYS_setresuid, -1, attach->jvm->uid, -1))
        return true;
    attach->on_failure = ATTACH_REFUSED;
    return fail(attach->error, "acting as its user takes CAP_SETUID and CAP_SETGID");
}

static void *run(void *data)
{
    Attach *attach = data;
    if (!become_its_user(attach))
        return NULL;
    g_auto(Fd) connection = connect_to_jvm(attach);
    bool is_done =
        (connection >= 0 || start_listener(attach, &connection)) && converse(attach, connection);
    return is_done ? attach : NULL;
}

AttachResult jvm_request_perf_map(const ProcessFacts *jvm, int tmp_fd, GError **error)
{
    Attach attach = {jvm, tmp_fd, error, ATTACH_LATER};
    return g_thread_join(g_thread_new("attach", run, &attach)) ? ATTACH_DONE : attach.on_failure;
}
