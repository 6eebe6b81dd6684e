#include "control/listeners.h"

#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/fd.h"

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)
#define SOCKET_MODE 0660
#define BACKLOG 64

static bool remove_stale_socket(const struct sockaddr_un *address, GError **error)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) < 0)
        return true;
    if (!S_ISSOCK(file.st_mode))
        return fail(error, "%s exists and is not a socket. Choose another with --socket.", path);

    g_auto(Fd) probe = socket(AF_UNIX, SOCKET_FLAGS, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return fail(
            error, "another daemon listens on %s. Stop it, or choose another with --socket.", path);
    return (errno == ECONNREFUSED && unlink(path) == 0) ||
           fail_errno(error, "cannot replace the socket %s", path);
}

static void give_to_group(const char *path, const char *name)
{
    const struct group *group = getgrnam(name);
    if (group && lchown(path, (uid_t)-1, group->gr_gid) < 0)
        g_warning("cannot give %s to the group %s: %s.", path, name, g_strerror(errno));
}

static bool bind_path(int fd, const char *path, const char *group, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return fail_as(error, ERROR_USAGE, "the socket's path %s is longer than %zu bytes.", path,
                       sizeof address.sun_path - 1);

    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0755) < 0)
        return fail_errno(error, "cannot make the folder for the socket %s", path);
    if (!remove_stale_socket(&address, error))
        return false;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return fail_errno(error, "cannot make the socket %s", path);

    /* Nobody can connect before listen(), so the mode that the umask gave it does no harm. */
    give_to_group(path, group);
    return (chmod(path, SOCKET_MODE) == 0 && listen(fd, BACKLOG) == 0) ||
           fail_errno(error, "cannot listen on %s", path);
}

int listen_on_path(const char *path, const char *group, GError **error)
{
    g_auto(Fd) fd = socket(AF_UNIX, SOCKET_FLAGS, 0);
    return bind_path(fd, path, group, error) ? g_steal_fd(&fd) : -1;
}

bool parse_listen_address(const char *text, ListenAddress *address, GError **error)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    g_autofree char *host = bracketed ? g_strndup(text + 1, length - 2) : g_strndup(text, length);
    bool loopback = length == 0 || g_ascii_strcasecmp(host, "localhost") == 0;

    struct addrinfo *found = NULL;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_family = bracketed ? AF_INET6 : AF_INET,
                                   .ai_socktype = SOCK_STREAM};
    /* getaddrinfo alone would also take "0", and mean every address by it. */
    if (!(loopback || g_hostname_is_ip_address(host)) ||
        !g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, NULL, NULL) ||
        getaddrinfo(loopback ? "127.0.0.1" : host, port, &hints, &found) != 0)
        return fail_as(error, ERROR_USAGE,
                       "\"%s\" is not an address to listen on. Write one like :9460 (loopback), "
                       "0.0.0.0:9460 or [::1]:9460.",
                       text);

    memcpy(&address->address, found->ai_addr, found->ai_addrlen);
    address->size = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

/* With port 0, this line is where the operator learns which one the kernel chose. */
static void announce(int fd)
{
    ListenAddress bound = {.size = sizeof bound.address};
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&bound.address, &bound.size);
    getnameinfo((struct sockaddr *)&bound.address, bound.size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    g_message(strchr(host, ':') ? "listening on http://[%s]:%s/" : "listening on http://%s:%s/",
              host, port);
}

int listen_on_address(const char *text, GError **error)
{
    ListenAddress wanted = {0};
    if (!parse_listen_address(text, &wanted, error))
        return -1;

    /* [::] is every address, of IPv4 too: whatever net.ipv6.bindv6only says, and on a kernel that
     * has no IPv6. Both families keep the port at one place, and write "any" as zeros. */
    const struct sockaddr_in6 *six = (const void *)&wanted.address;
    bool is_every = six->sin6_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr);
    g_auto(Fd) fd = socket(wanted.address.ss_family, SOCKET_FLAGS, 0);
    if (is_every && fd >= 0)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    else if (is_every && errno == EAFNOSUPPORT)
        fd = socket(wanted.address.ss_family = AF_INET, SOCKET_FLAGS, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&wanted.address, wanted.size) < 0 || listen(fd, BACKLOG) < 0) {
        fail_errno(error, "cannot listen on %s", text);
        return -1;
    }
    announce(fd);
    return g_steal_fd(&fd);
}
