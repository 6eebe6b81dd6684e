#include "symbolizer/sandbox/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEADER_BYTES offsetof(WireMessage, data)

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Attachment;

static bool fail_with(int code)
{
    errno = code;
    return false;
}

/* After a transfer that failed: waits until it is worth another try. */
static bool await(int socket, short events, Patience *patience)
{
    if (errno != EAGAIN && errno != EINTR)
        return fail_with(errno == ECONNRESET ? EPIPE : errno);

    int64_t wait_us = patience ? patience_next_wait(patience) : -1;
    if (wait_us == 0)
        return fail_with(ETIMEDOUT);
    struct pollfd wait = {.fd = socket, .events = events};
    return poll(&wait, 1, patience ? wait_us / 1000 + 1 : -1) >= 0 || errno == EINTR;
}

static void advance(struct iovec *part, size_t bytes)
{
    part->iov_base = (char *)part->iov_base + bytes;
    part->iov_len -= bytes;
}

bool wire_send(int socket, const WireMessage *message, Patience *patience)
{
    struct iovec parts[] = {{(void *)message, HEADER_BYTES}, {message->data, message->size}};
    Attachment attachment = {.bytes = {0}};
    struct msghdr out = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
    if (message->has_fd) {
        attachment.header.cmsg_len = CMSG_LEN(sizeof(int));
        attachment.header.cmsg_level = SOL_SOCKET;
        attachment.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&attachment.header), &message->fd, sizeof(int));
        out.msg_control = &attachment;
        out.msg_controllen = sizeof attachment;
    }

    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = sendmsg(socket, &out, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0) {
            if (!await(socket, POLLOUT, patience))
                return false;
            continue;
        }
        size_t of_header = MIN((size_t)sent, parts[0].iov_len);
        advance(&parts[0], of_header);
        if ((size_t)sent > of_header)
            advance(&parts[1], sent - of_header);
        out.msg_controllen = 0;
    }
    return true;
}

bool wire_send_text(int socket, WireType type, uint32_t detail, const char *text)
{
    WireMessage message = {type, detail, strlen(text), .data = (char *)text};
    return wire_send(socket, &message, NULL);
}

/* Fills `part`. An attached descriptor goes to `holder`, if there is one. */
static bool receive_all(int socket, struct iovec part, WireMessage *holder, Patience *patience)
{
    while (part.iov_len > 0) {
        Attachment attachment;
        struct msghdr in = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &attachment};
        in.msg_controllen = holder ? sizeof attachment : 0;
        ssize_t received = recvmsg(socket, &in, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (received == 0)
            return fail_with(EPIPE);
        if (received < 0) {
            if (!await(socket, POLLIN, patience))
                return false;
            continue;
        }
        if (holder && CMSG_FIRSTHDR(&in)) {
            memcpy(&holder->fd, CMSG_DATA(&attachment.header), sizeof(int));
            holder->has_fd = true;
        }
        advance(&part, received);
    }
    return true;
}

bool wire_receive(int socket, size_t max_size, bool accept_fd, Patience *patience,
                  WireMessage *message)
{
    /* A peer that never stops talking would otherwise never be waited for. */
    if (patience && !patience_next_wait(patience))
        return fail_with(ETIMEDOUT);

    if (!receive_all(socket, (struct iovec){message, HEADER_BYTES}, accept_fd ? message : NULL,
                     patience))
        return false;
    if (message->size > max_size)
        return fail_with(EMSGSIZE);

    message->data = g_malloc(message->size + 1);
    message->data[message->size] = '\0';
    return receive_all(socket, (struct iovec){message->data, message->size}, NULL, patience);
}

void wire_message_clear(WireMessage *message)
{
    g_free(message->data);
    if (message->has_fd)
        close(message->fd);
    *message = (WireMessage){0};
}
