#include "cli/child.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"

#define SIGNAL_STATUS_BASE 128

/* The line closes at execve, or carries its errno. */
static G_NORETURN void become(char **command, int line)
{
    char go;
    if (recv(line, &go, 1, 0) == 1) {
        execvp(command[0], command);
        send(line, &errno, sizeof(errno), MSG_NOSIGNAL);
    }
    _exit(EXIT_FAILURE);
}

bool child_prepare(Child *child, char **command, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot run %s", command[0]);
    g_auto(Fd) ours = ends[0], theirs = ends[1];
    int pid = fork();
    if (pid < 0)
        return fail_errno(error, "cannot run %s", command[0]);
    if (pid == 0) {
        close(ours);
        become(command, theirs);
    }
    /* If we were started with it ignored, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    *child = (Child){pid, g_steal_fd(&ours), command[0]};
    return true;
}

bool child_start(Child *child, GError **error)
{
    int cause;
    send(child->line, "", 1, MSG_NOSIGNAL);
    if (recv(child->line, &cause, sizeof(cause), MSG_WAITALL) != sizeof(cause))
        return true;
    return fail(error, "cannot run %s: %s", child->name, g_strerror(cause));
}

int child_wait(Child *child)
{
    int status = 0;
    shutdown(child->line, SHUT_RDWR);
    close(child->line);
    waitpid(child->pid, &status, 0);
    child->pid = 0;
    return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_clear(Child *child)
{
    if (child->pid)
        child_wait(child);
}
