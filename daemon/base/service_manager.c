#include "base/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void service_notify(const char *format, ...)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = g_getenv("NOTIFY_SOCKET") ?: "";
    size_t length = strlen(path);
    if (length == 0 || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        *address.sun_path = '\0';

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *lines = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, lines, strlen(lines), MSG_NOSIGNAL, (struct sockaddr *)&address,
           offsetof(struct sockaddr_un, sun_path) + length);
    close(fd);
}

static int64_t number_in(const char *variable, int64_t otherwise)
{
    int64_t number = otherwise;
    g_ascii_string_to_signed(g_getenv(variable) ?: "", 10, 0, INT64_MAX / 1000, &number, NULL);
    return number;
}

int64_t service_watchdog_us(void)
{
    return number_in("WATCHDOG_PID", getpid()) == getpid() ? number_in("WATCHDOG_USEC", 0) : 0;
}
