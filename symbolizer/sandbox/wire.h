/* The messages between a Symbolizer and its child, on a stream socket.
 *
 * The parent sends one of ROWS to INLINED, whose detail is the KiB of its memory limit
 * that the child cannot have just now. The child asks for each file that it needs with WANT, and
 * gets a FILE for each. It ends with RESULT, FAILURE or LAST_WORDS. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "symbolizer/request.h"
#include "symbolizer/sandbox/patience.h"

/* The child's argv[0], and its end of the socket. */
#define WIRE_CHILD_NAME "smolder-symbolizer"
#define WIRE_CHILD_SOCKET 3

#define TOO_BIG_TEXT "reading it needs more memory than the symbolizer may use"

typedef enum {
    WIRE_SETUP,      /* ChildSetup; the first message */
    WIRE_ROWS,       /* empty */
    WIRE_RUNTIME,    /* empty */
    WIRE_SUMMARY,    /* empty */
    WIRE_NAMES,      /* NamesRequest */
    WIRE_SITES,      /* patterns, with newlines between; none for an allocator */
    WIRE_CALLER,     /* an offset, in decimal */
    WIRE_NEAREST,    /* a pattern */
    WIRE_INLINED,    /* a pattern */
    WIRE_WANT,       /* detail: a Place; text: what to look for there */
    WIRE_FILE,       /* detail: 0 with a descriptor, else errno */
    WIRE_RESULT,     /* a table, runtime_facts, a FileSummary, a batch, a SiteList or hints */
    WIRE_FAILURE,    /* detail: a SymbolizerError; text: its message */
    WIRE_LAST_WORDS, /* as WIRE_FAILURE, from a child that cannot go on */
} WireType;

/* The fields before `data` are sent as they are, as its header. */
typedef struct {
    uint32_t type;
    uint32_t detail;
    size_t size;
    char *data; /* a received one has a NUL after its last byte */
    int fd;
    bool has_fd;
} WireMessage;

/* Without `patience` these wait for ever. A failure sets errno: ETIMEDOUT, EPIPE when the
 * peer is gone, EMSGSIZE for a message over `max_size`. Sending allocates nothing. */
bool wire_send(int socket, const WireMessage *message, Patience *patience);
bool wire_send_text(int socket, WireType type, uint32_t detail, const char *text);
/* Without `accept_fd` the kernel discards a descriptor that the peer attached. */
bool wire_receive(int socket, size_t max_size, bool accept_fd, Patience *patience,
                  WireMessage *message);

/* For received messages. */
void wire_message_clear(WireMessage *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WireMessage, wire_message_clear)
