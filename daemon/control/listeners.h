/* The listening sockets. Each function returns a descriptor, or -1. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

/* Mode 0660, and owned by `group` if the host has it. Replaces a socket that nothing listens on,
 * but never a live one or another kind of file. */
int listen_on_path(const char *path, const char *group, GError **error);

typedef struct {
    struct sockaddr_storage address;
    socklen_t size;
} ListenAddress;

/* "ADDR:PORT" or "[ADDR]:PORT"; "localhost:PORT", ":PORT" and "PORT" mean loopback. */
bool parse_listen_address(const char *text, ListenAddress *address, GError **error);
int listen_on_address(const char *text, GError **error);
