/* What a process can still do after sandbox_enter(). */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolizer/sandbox/confine.h"

#define LIMIT (8 << 20)
#define OWN_FILE "/proc/self/exe"

/* GLib's assertions cannot print in there, so the exit status is the line's number. */
#define EXPECT(condition)                                                                          \
    if (!(condition))                                                                              \
    return __LINE__
#define EXPECT_REFUSED(call) EXPECT((long)(call) == -1 && errno == EPERM)

static void *map(size_t size, int protection, int flags)
{
    return mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);
}

static int try_everything(int file, const int sockets[2])
{
    char byte = 0;
    struct stat status;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    EXPECT(sandbox_enter(sockets[0], LIMIT, NULL));

    EXPECT(pread(file, &byte, 1, 1) == 1 && byte == 'E');
    EXPECT(sendmsg(sockets[0], &message, 0) == 1);
    EXPECT(map(LIMIT / 2, PROT_WRITE, MAP_PRIVATE) != MAP_FAILED);
    EXPECT(map(LIMIT, PROT_WRITE, MAP_PRIVATE) == MAP_FAILED && errno == ENOMEM);

    EXPECT_REFUSED(open(OWN_FILE, O_RDONLY));
    EXPECT_REFUSED(stat(OWN_FILE, &status));
    EXPECT_REFUSED(execve("", (char *[]){"", NULL}, (char *[]){NULL}));
    EXPECT_REFUSED(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_REFUSED(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_REFUSED(sendmsg(sockets[1], &message, 0));
    EXPECT_REFUSED(kill(getpid(), 0));
    EXPECT_REFUSED(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    EXPECT_REFUSED(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
    EXPECT_REFUSED(map(1, PROT_EXEC, MAP_PRIVATE));
    EXPECT_REFUSED(map(1, PROT_WRITE, MAP_SHARED));
    EXPECT_REFUSED(map(1, PROT_WRITE, MAP_PRIVATE | MAP_GROWSDOWN));
    return 0;
}

static void test_guards(void)
{
    int sockets[2], status;
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, try_everything(open(OWN_FILE, O_RDONLY), sockets));
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_true(WIFEXITED(status));
    g_assert_cmpint(WEXITSTATUS(status), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sandbox/guards", test_guards);
    return g_test_run();
}
