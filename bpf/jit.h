/* Code that a process has generated. */
#pragma once

#include "bpf/tasks.h"

/* About half a second, in bits of nanoseconds. */
#define JIT_REMINDER_SHIFT 29

/* Wakes the daemon once in an epoch, so that it finds the process's perf map while it lives. A JVM
 * must be asked for its map again and again, for which the daemon wants reminders. */
INLINE void announce_jit_process(struct scratch *s)
{
    struct message message = {.id = PROCESS_ID(&s->key)};
    __u64 reminder = jit_reminders ? bpf_ktime_get_ns() >> JIT_REMINDER_SHIFT : 0;
    __u64 id = hash_add(hash_add(hash_seed, message.id), reminder);
    if (s->key.pid && !was_sent(s, id) &&
        send(s, &message, MESSAGE_JIT_PROCESS, sizeof(message), ROOM_FOR_NAMES, true))
        mark_sent(s, id);
}
