/* The one memory budget. Whatever grows with the host or with a request holds a lease for its bytes
 * before it uses them, and the leases never add up to more than the limit. Thread-safe, though one
 * lease has one user at a time. Until memory_set_limit is called, every request is granted.
 *
 * An account is sure of its floor, and may have more while that leaves the others theirs. A cache
 * has no floor: it fills what the others leave unused, and gives it back when they ask. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    ACCOUNT_FIXED, /* the kernel's maps, threads and libraries */
    /* These four cannot wait, so lease_resize alone is sure to give them their floors. */
    ACCOUNT_STACKS,    /* the stack stores */
    ACCOUNT_COPIES,    /* copies of stacks that wait for an unwind table */
    ACCOUNT_PATHS,     /* of cgroups, executables and files */
    ACCOUNT_CODE,      /* what interpreters and compilers tell of their code */
    ACCOUNT_WINDOWS,   /* the open window, and closed ones until they are pushed */
    ACCOUNT_CAPTURE,   /* a capture that a client has asked for */
    ACCOUNT_UNWRITTEN, /* windows that wait for the disk */
    /* Jobs that end by themselves, and take turns when memory is short: a query, a merge, pushing a
     * window, building an unwind table. None may wait for a client, or longer for a
     * server than one request takes. */
    ACCOUNT_WORK,
    ACCOUNT_NAMING, /* the symbolizer, for one file; it may also use what ACCOUNT_WORK does not */
    /* The caches, in the order in which they give way. */
    ACCOUNT_SYMBOLS,
    ACCOUNT_ROWS,
    ACCOUNT_COUNT,
} Account;

/* Starts as {ACCOUNT_X}. */
typedef struct {
    Account account;
    size_t bytes;
} Lease;

/* Never waits. Shrinking always succeeds; a refusal changes nothing. */
bool lease_resize(Lease *lease, size_t bytes);
/* Makes the lease as large as can be spared, up to `most`. For `least`, caches give way, and it
 * waits for other leases up to `patience_ns`. The caller must hold no other lease of ACCOUNT_WORK.
 */
bool lease_await(Lease *lease, size_t least, size_t most, int64_t patience_ns);
/* Never waits. Makes the lease `bytes`, or as much of that as the account has a right to, for which
 * caches give way. */
void lease_take(Lease *lease, size_t bytes);
/* What a job leaves behind: makes a cache's lease `bytes`, as far as the job's lease can pay. */
void lease_hand_over(Lease *job, Lease *cache, size_t bytes);
void lease_end(Lease *lease);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lease, lease_end)

/* Call it once, before any lease. Fails if `fixed_bytes` leave too little. */
bool memory_set_limit(size_t limit, size_t fixed_bytes, GError **error);
/* What lease_await is sure to get once the account's other leases have ended. SIZE_MAX without a
 * limit. Nothing may be stored that takes more than the floor of ACCOUNT_WORK to read. */
size_t memory_floor(Account account);
size_t memory_leased(Account account);
/* How much more the account could have at once. */
size_t memory_room(Account account);
/* The same, less what is kept for the tables that cannot wait. */
size_t memory_to_spare(Account account);

/* ERROR_BUSY, for a request whose wait for a lease has run out. */
bool memory_fail_as_busy(GError **error);

/* Shrinks the cache's leases, by `bytes` if it can, and returns whether it freed any. Unless
 * `is_urgent`, only of what has not been used lately. Runs on the thread that wants the memory. */
typedef bool (*CacheTrimmer)(size_t bytes, bool is_urgent, void *context);
/* With NULL, returns once the earlier trimmer is no longer running. */
void memory_set_trimmer(Account cache, CacheTrimmer trim, void *context);
/* Has the caches give way until the account has `bytes` to spare, if that is its right. A cache
 * pushes out only those that give way before it. */
void memory_make_room(Account account, size_t bytes, bool is_urgent);
