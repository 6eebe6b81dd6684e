/* mapped_code FILE: appends an endless loop to FILE, maps that, and runs it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define JUMP_TO_ITSELF "\0\0\0\x14"
#else
#define JUMP_TO_ITSELF "\xeb\xfe"
#endif

int main(int argc, char **argv)
{
    int fd = open(argv[argc - 1], O_RDWR);
    off_t start = lseek(fd, 0, SEEK_END);
    if (write(fd, JUMP_TO_ITSELF, sizeof JUMP_TO_ITSELF) < 0)
        return 1;
    char *image =
        mmap(NULL, start + sizeof JUMP_TO_ITSELF, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (image != MAP_FAILED)
        ((void (*)(void))(image + start))();
    return 1;
}
