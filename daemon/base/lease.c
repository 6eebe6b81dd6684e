#include "base/lease.h"

#include "base/error.h"
#include "base/units.h"

#define FIRST_CACHE ACCOUNT_SYMBOLS
/* A cache that was busy is asked again this often. */
#define RETRY_US (20 * G_TIME_SPAN_MILLISECOND)

/* In 64ths of what the fixed part leaves of the limit. The rest is for whoever asks first. */
static const unsigned FLOOR_SHARES[ACCOUNT_COUNT] = {
    [ACCOUNT_STACKS] = 2, [ACCOUNT_COPIES] = 1,    [ACCOUNT_PATHS] = 1, [ACCOUNT_CODE] = 1,
    [ACCOUNT_NAMING] = 8, [ACCOUNT_UNWRITTEN] = 1, [ACCOUNT_WORK] = 24, [ACCOUNT_PROFILES] = 6,
};
#define SHARES 64
/* Caches leave this many free, for the tables that cannot wait for them to give way. */
#define HEADROOM_SHARES 4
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

/* What the account could add if the caches were empty. */
static size_t room_by_right(Account account)
{
    size_t spoken_for = 0;
    for (Account each = 0; each < FIRST_CACHE; each++)
        spoken_for += MAX(memory.leased[each], each == account ? 0 : floor_of(each));
    return memory.limit ? less(memory.limit, spoken_for) : SIZE_MAX / 2;
}

static size_t room_now(Account account)
{
    if (!memory.limit)
        return SIZE_MAX / 2;
    size_t unused = memory.limit;
    for (Account each = 0; each < ACCOUNT_COUNT; each++)
        unused -= memory.leased[each];
    return account >= FIRST_CACHE ? less(unused, HEADROOM_SHARES * memory.share)
                                  : MIN(unused, room_by_right(account));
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

void lease_end(Lease *lease)
{
    lease_resize(lease, 0);
}

/* What the caches must free for the account to add `bytes`; 0 also where that would not do. */
static size_t shortfall(Account account, size_t bytes)
{
    LOCK();
    bool could_help = account >= FIRST_CACHE || bytes <= room_by_right(account);
    return could_help ? less(bytes, room_now(account)) : 0;
}

/* A cache pushes out only those that give way before it. */
static void trim_caches(Account account, size_t bytes, bool is_urgent)
{
    g_autoptr(GRWLockReaderLocker) reading = g_rw_lock_reader_locker_new(&memory.cache_lock);
    Account end = account >= FIRST_CACHE ? account : ACCOUNT_COUNT;
    for (const Cache *cache = &memory.caches[FIRST_CACHE]; cache < &memory.caches[end]; cache++)
        for (size_t lacking; cache->trim && (lacking = shortfall(account, bytes));)
            if (!cache->trim(lacking, is_urgent, cache->context))
                break;
}

void memory_make_room(Account account, size_t bytes)
{
    size_t possible;
    {
        LOCK();
        possible = account >= FIRST_CACHE ? bytes : MIN(bytes, room_by_right(account));
    }
    trim_caches(account, possible, false);
}

bool lease_await(Lease *lease, size_t least, size_t most, int64_t patience_ns)
{
    int64_t deadline = g_get_monotonic_time() + patience_ns / NS_PER_US;
    for (;;) {
        trim_caches(lease->account, less(least, lease->bytes), false);
        trim_caches(lease->account, less(least, lease->bytes), true);
        LOCK();
        size_t possible = lease->bytes + room_now(lease->account);
        if (possible >= least) {
            set_size(lease, memory.limit ? MIN(possible, MAX(least, most)) : MAX(least, most));
            return true;
        }
        int64_t now = g_get_monotonic_time();
        if (now >= deadline)
            return false;
        g_cond_wait_until(&memory.freed, &memory.lock, MIN(deadline, now + RETRY_US));
    }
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

void memory_set_trimmer(Account cache, CacheTrimmer trim, void *context)
{
    g_autoptr(GRWLockWriterLocker) writing = g_rw_lock_writer_locker_new(&memory.cache_lock);
    memory.caches[cache] = (Cache){trim, context};
}
