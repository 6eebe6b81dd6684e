#include "base/lease.h"

#include "base/error.h"
#include "base/units.h"

#define FIRST_CACHE ACCOUNT_SYMBOLS
#define FIRST_THAT_CAN_WAIT ACCOUNT_WINDOWS
/* A cache that was busy is asked again this often. */
#define RETRY_US (20 * G_TIME_SPAN_MILLISECOND)

/* In 64ths of what the fixed part leaves of the limit. The rest is for whoever asks first. */
static const unsigned FLOOR_SHARES[ACCOUNT_COUNT] = {
    [ACCOUNT_STACKS] = 2, [ACCOUNT_COPIES] = 1,    [ACCOUNT_PATHS] = 1,
    [ACCOUNT_CODE] = 3,   [ACCOUNT_WINDOWS] = 8,   [ACCOUNT_CAPTURE] = 2,
    [ACCOUNT_WORK] = 24,  [ACCOUNT_UNWRITTEN] = 1, [ACCOUNT_NAMING] = 4,
};
#define SHARES 64
/* Caches, and those who can do with less, leave this many free for the tables that cannot wait. */
#define HEADROOM_SHARES 5
#define MIN_SHARE_BYTES (64 * KIB)

typedef struct {
    CacheTrimmer trim;
    void *context;
} Cache;

static struct {
    GMutex lock;
    GCond freed;
    size_t limit, share; /* 0 without a limit */
    size_t leased[ACCOUNT_COUNT];

    GRWLock cache_lock; /* read while a trimmer runs */
    Cache caches[ACCOUNT_COUNT];
} memory;

#define LOCK() g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&memory.lock)

static size_t less(size_t a, size_t b)
{
    return a - MIN(a, b);
}

static size_t floor_of(Account account)
{
    return FLOOR_SHARES[account] * memory.share;
}

static size_t claim_of(Account account, Account asker)
{
    return MAX(memory.leased[account], account == asker ? 0 : floor_of(account));
}

/* What the account could add if the caches were empty. */
static size_t room_by_right(Account account)
{
    size_t spoken_for = claim_of(ACCOUNT_NAMING, account) + memory.leased[ACCOUNT_WORK];
    if (account < ACCOUNT_WORK)
        spoken_for = MAX(spoken_for, floor_of(ACCOUNT_NAMING) + floor_of(ACCOUNT_WORK));
    for (Account each = 0; each < ACCOUNT_WORK; each++)
        spoken_for += claim_of(each, account);
    return less(memory.limit, spoken_for);
}

static size_t unused_bytes(void)
{
    size_t unused = memory.limit;
    for (Account each = 0; each < ACCOUNT_COUNT; each++)
        unused -= memory.leased[each];
    return unused;
}

/* The tables that cannot wait for a cache to give way always find their floors free. */
static size_t kept_free(Account asker)
{
    size_t bytes = 0;
    for (Account each = 0; each < FIRST_THAT_CAN_WAIT; each++)
        bytes += claim_of(each, asker) - memory.leased[each];
    return bytes;
}

static size_t headroom_for(Account asker)
{
    return MAX(HEADROOM_SHARES * memory.share, kept_free(asker));
}

static size_t room_to_spare(Account account)
{
    if (!memory.limit)
        return SIZE_MAX / 2;
    size_t spare = less(unused_bytes(), headroom_for(account));
    if (account >= FIRST_CACHE)
        return spare;
    size_t by_right = room_by_right(account);
    size_t within_floor = MIN(by_right, less(floor_of(account), memory.leased[account]));
    return MIN(spare, MAX(less(by_right, HEADROOM_SHARES * memory.share), within_floor));
}

static size_t room_now(Account account)
{
    return !memory.limit || account >= FIRST_CACHE
               ? room_to_spare(account)
               : MIN(less(unused_bytes(), kept_free(account)), room_by_right(account));
}

static void set_size(Lease *lease, size_t bytes)
{
    if (bytes < lease->bytes)
        g_cond_broadcast(&memory.freed);
    memory.leased[lease->account] += bytes - lease->bytes;
    lease->bytes = bytes;
}

bool lease_resize(Lease *lease, size_t bytes)
{
    LOCK();
    if (less(bytes, lease->bytes) > room_now(lease->account))
        return false;
    set_size(lease, bytes);
    return true;
}

void lease_hand_over(Lease *job, Lease *cache, size_t bytes)
{
    LOCK();
    bytes = MIN(bytes, cache->bytes + job->bytes);
    set_size(job, job->bytes - less(bytes, cache->bytes));
    set_size(cache, bytes);
}

void lease_end(Lease *lease)
{
    lease_resize(lease, 0);
}

/* What the caches must free for the account to add `bytes`, and leave the headroom. */
static size_t shortfall(Account account, size_t bytes)
{
    LOCK();
    if (account < FIRST_CACHE)
        bytes = MIN(bytes, room_by_right(account));
    return memory.limit ? less(bytes + headroom_for(account), unused_bytes()) : 0;
}

void memory_make_room(Account account, size_t bytes, bool is_urgent)
{
    g_autoptr(GRWLockReaderLocker) reading = g_rw_lock_reader_locker_new(&memory.cache_lock);
    Account end = account >= FIRST_CACHE ? account : ACCOUNT_COUNT;
    for (int urgent = 0; urgent <= is_urgent; urgent++) {
        for (const Cache *cache = &memory.caches[FIRST_CACHE]; cache < &memory.caches[end]; cache++)
            for (size_t lacking; cache->trim && (lacking = shortfall(account, bytes));)
                if (!cache->trim(lacking, urgent, cache->context))
                    break;
    }
}

/* A job that is about to end is worth the wait, for a cache in use is costly to fill again. */
static bool must_evict(const Lease *lease, size_t least, bool is_last_try)
{
    LOCK();
    size_t wanted = less(least, lease->bytes);
    size_t jobs = memory.leased[ACCOUNT_WORK] + memory.leased[ACCOUNT_NAMING];
    size_t own = lease->account >= ACCOUNT_WORK ? lease->bytes : 0;
    return wanted > room_now(lease->account) && wanted <= room_by_right(lease->account) &&
           (jobs == own || is_last_try);
}

bool lease_await(Lease *lease, size_t least, size_t most, int64_t patience_ns)
{
    int64_t deadline = g_get_monotonic_time() + patience_ns / NS_PER_US;
    for (;;) {
        int64_t now = g_get_monotonic_time();
        memory_make_room(lease->account, less(least, lease->bytes),
                         must_evict(lease, least, now >= deadline));
        LOCK();
        if (lease->bytes + room_now(lease->account) >= least) {
            size_t possible = memory.limit ? lease->bytes + room_to_spare(lease->account) : most;
            set_size(lease, MAX(least, MIN(most, possible)));
            return true;
        }
        if (now >= deadline)
            return false;
        g_cond_wait_until(&memory.freed, &memory.lock, MIN(deadline, now + RETRY_US));
    }
}

static size_t within_right(const Lease *lease, size_t bytes)
{
    LOCK();
    return memory.limit ? MIN(bytes, lease->bytes + room_by_right(lease->account)) : bytes;
}

void lease_take(Lease *lease, size_t bytes)
{
    bytes = within_right(lease, bytes);
    if (lease_await(lease, bytes, bytes, 0))
        return;
    LOCK();
    set_size(lease, MIN(bytes, lease->bytes + room_now(lease->account)));
}

bool memory_set_limit(size_t limit, size_t fixed_bytes, GError **error)
{
    size_t least = fixed_bytes + SHARES * MIN_SHARE_BYTES;
    if (limit < least)
        return fail(error,
                    "these settings need at least %zuM of memory on this host. Raise memory in "
                    "[limits], or lower the sizes that are set there.",
                    (size_t)((least + MIB - 1) / MIB));
    LOCK();
    memory.limit = limit;
    memory.share = (limit - fixed_bytes) / SHARES;
    memory.leased[ACCOUNT_FIXED] = fixed_bytes;
    return true;
}

size_t memory_floor(Account account)
{
    LOCK();
    return memory.limit ? floor_of(account) : SIZE_MAX;
}

size_t memory_leased(Account account)
{
    LOCK();
    return memory.leased[account];
}

size_t memory_room(Account account)
{
    LOCK();
    return room_now(account);
}

size_t memory_to_spare(Account account)
{
    LOCK();
    return room_to_spare(account);
}

bool memory_fail_as_busy(GError **error)
{
    return fail_as(error, ERROR_BUSY, "the daemon's memory is taken by other work. Try again.");
}

void memory_set_trimmer(Account cache, CacheTrimmer trim, void *context)
{
    g_autoptr(GRWLockWriterLocker) writing = g_rw_lock_writer_locker_new(&memory.cache_lock);
    memory.caches[cache] = (Cache){trim, context};
}
