/* The texts that the sampler sends once and then refers to by id: paths of cgroups and executables,
 * names of loadable kernel code, and runtimes' code objects. Each lasts until two epochs after its
 * last use. Thread-safe. */
#pragma once

#include "base/lease.h"

typedef struct Dictionary Dictionary;

/* An epoch that adds `epoch_bytes` is crowded. */
Dictionary *dictionary_new(Account account, size_t epoch_bytes);
void dictionary_free(Dictionary *dictionary);

/* Returns whether the id is new. Without room a new text is left out. */
bool dictionary_put(Dictionary *dictionary, uint64_t id, const char *text, uint32_t epoch);
bool dictionary_put_bytes(Dictionary *dictionary, uint64_t id, const void *data, size_t size,
                          uint32_t epoch);
void dictionary_touch(Dictionary *dictionary, uint64_t id, uint32_t epoch);
/* A copy, or NULL. */
char *dictionary_get(Dictionary *dictionary, uint64_t id);
GBytes *dictionary_get_bytes(Dictionary *dictionary, uint64_t id);
void dictionary_finish_epoch(Dictionary *dictionary, uint32_t epoch);

size_t dictionary_bytes(Dictionary *dictionary);
/* Whether this epoch has added so much that it should end early. */
bool dictionary_is_crowded(Dictionary *dictionary);
