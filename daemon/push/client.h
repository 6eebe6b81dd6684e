/* The connections to the server, through libcurl. It follows no redirect. Not thread-safe. */
#pragma once

#include <stdatomic.h>

#include "push/answer.h"
#include "push/request.h"

typedef struct Client Client;

/* Both arguments outlive the client. A request ends within a second of `cancelled`, which may be
 * NULL, becoming true. */
Client *client_new(const PushOptions *options, const atomic_bool *cancelled);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* Sends the requests side by side, passes on each answer as it comes, and returns after the last.
 */
typedef void (*AnswerHandler)(size_t index, const Answer *answer, void *context);
void client_send(Client *client, Request *const *requests, size_t count, AnswerHandler handle,
                 void *context);
