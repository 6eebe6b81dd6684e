#include "symbolizer/sandbox/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolizer/error.h"
#include "symbolizer/sandbox/wire.h"

#define DEATH_WAIT_MS 200

/* Ours may hold credentials, so the child gets only what it needs to load. */
static char **child_environment(void)
{
    char **environment = g_environ_setenv(NULL, "G_SLICE", "always-malloc", true);
    const char *libraries = g_getenv("LD_LIBRARY_PATH");
    if (libraries)
        environment = g_environ_setenv(environment, "LD_LIBRARY_PATH", libraries, true);
    return environment;
}

/* Returns 0 or an errno. */
static int spawn(int socket, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, WIRE_CHILD_SOCKET);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

    /* Ctrl-C and a service manager signal the whole group, but the last profile still needs names.
     * The child ends when its socket does. */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPROF);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGTRAP);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    g_auto(GStrv) environment = child_environment();
    char *arguments[] = {WIRE_CHILD_NAME, NULL};
    int result = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static bool fail_to_start(GError **error, int code)
{
    g_set_error(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM, "cannot start the symbolizer: %s",
                g_strerror(code));
    return false;
}

bool process_start(Process *process, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_to_start(error, errno);

    pid_t pid;
    int result = spawn(ends[1], &pid);
    close(ends[1]);
    if (result != 0) {
        close(ends[0]);
        return fail_to_start(error, result);
    }
    process->socket = ends[0];
    g_atomic_int_set(&process->pid, pid);
    return true;
}

bool process_is_alive(const Process *process)
{
    struct pollfd state = {.fd = process->socket, .events = POLLIN};
    return process->pid != 0 && poll(&state, 1, 0) <= 0;
}

static bool reap(Process *process, void *pid)
{
    if (waitpid(GPOINTER_TO_INT(pid), NULL, WNOHANG) == 0)
        return false;
    process->dying = g_slist_remove(process->dying, pid);
    return true;
}

unsigned process_count_dying(Process *process)
{
    for (GSList *item = process->dying, *next; item; item = next) {
        next = item->next;
        reap(process, item->data);
    }
    return g_slist_length(process->dying);
}

/* Of a killed process, which may be slow to die or never do so. */
static void release_memory(pid_t pid)
{
    int process = syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return;
    syscall(SYS_process_mrelease, process, 0);
    close(process);
}

void process_stop(Process *process)
{
    pid_t pid = process->pid;
    if (pid == 0)
        return;

    g_atomic_int_set(&process->pid, 0);
    kill(pid, SIGKILL);
    release_memory(pid);
    /* A broker may hold a copy of the socket. */
    shutdown(process->socket, SHUT_RDWR);
    close(process->socket);
    /* A process that waits for a FUSE server does not die, even of SIGKILL. */
    process->dying = g_slist_prepend(process->dying, GINT_TO_POINTER(pid));
    for (int ms = 0; ms < DEATH_WAIT_MS && !reap(process, GINT_TO_POINTER(pid)); ms++)
        g_usleep(1000);
}

void process_clear(Process *process)
{
    process_stop(process);
    g_clear_slist(&process->dying, NULL);
}
