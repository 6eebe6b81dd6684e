/* GLib's locks, as mutexes that the sanitizer knows. It then checks their order too. */
#include "tests/races/wrap.h"

#define WRAP_LOCK(Type, lock, unlock, flags)                                                       \
    WRAP(void, lock, Type *mutex)                                                                  \
    {                                                                                              \
        __tsan_mutex_pre_lock(mutex, flags);                                                       \
        REAL(lock)(mutex);                                                                         \
        __tsan_mutex_post_lock(mutex, flags, 0);                                                   \
    }                                                                                              \
    WRAP(void, unlock, Type *mutex)                                                                \
    {                                                                                              \
        __tsan_mutex_pre_unlock(mutex, flags);                                                     \
        REAL(unlock)(mutex);                                                                       \
        __tsan_mutex_post_unlock(mutex, flags);                                                    \
    }

WRAP_LOCK(GMutex, g_mutex_lock, g_mutex_unlock, 0)
WRAP_LOCK(GRWLock, g_rw_lock_writer_lock, g_rw_lock_writer_unlock, 0)
WRAP_LOCK(GRWLock, g_rw_lock_reader_lock, g_rw_lock_reader_unlock, __tsan_mutex_read_lock)

WRAP(gboolean, g_mutex_trylock, GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, __tsan_mutex_try_lock);
    bool is_taken = REAL(g_mutex_trylock)(mutex);
    __tsan_mutex_post_lock(
        mutex, __tsan_mutex_try_lock | (is_taken ? 0 : __tsan_mutex_try_lock_failed), 0);
    return is_taken;
}

static void begin_wait(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

static void end_wait(GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, 0);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

WRAP(void, g_cond_wait, GCond *cond, GMutex *mutex)
{
    begin_wait(mutex);
    REAL(g_cond_wait)(cond, mutex);
    end_wait(mutex);
}

WRAP(gboolean, g_cond_wait_until, GCond *cond, GMutex *mutex, gint64 end_us)
{
    begin_wait(mutex);
    bool is_woken = REAL(g_cond_wait_until)(cond, mutex, end_us);
    end_wait(mutex);
    return is_woken;
}
