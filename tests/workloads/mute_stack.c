/* Sleeps on a stack that ends in a page that never comes to whoever reads it. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_BYTES (256UL * 1024)

static void rest(void)
{
    puts("started");
    fflush(stdout);
    pause();
}

int main(void)
{
    size_t bytes = STACK_BYTES + sysconf(_SC_PAGESIZE);
    char *stack = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = syscall(SYS_userfaultfd, O_CLOEXEC);
    struct uffdio_register last_page = {{(size_t)stack + STACK_BYTES, bytes - STACK_BYTES},
                                        .mode = UFFDIO_REGISTER_MODE_MISSING};
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&context, rest, 0);
    return ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) < 0 ||
           ioctl(faults, UFFDIO_REGISTER, &last_page) < 0 || setcontext(&context);
}
