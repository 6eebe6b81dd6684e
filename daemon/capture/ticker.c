#include "capture/ticker.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "capture/pace.h"

typedef struct {
    struct bpf_link *link; /* owns the descriptor */
    int fd;
    Pace pace;
} Timer;

struct Ticker {
    Clocks *clocks;
    const struct bpf_program *program;
    enum stream stream;
    int64_t period_ns;
    int possible_cpus;
    GThread *pacer;
    GMutex lock; /* for all below */
    GCond changed;
    bool stopping;
    GRand *random;
    Timer timers[];
};

#define LOCK(ticker) g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&(ticker)->lock)

/* A timer stops for good when its CPU goes offline. One that runs never reads the same twice. */
static bool is_running(const Timer *timer)
{
    uint64_t first, second;
    return timer->link && read(timer->fd, &first, sizeof(first)) > 0 &&
           read(timer->fd, &second, sizeof(second)) > 0 && first != second;
}

static bool start_timer(Ticker *ticker, int cpu, GError **error)
{
    Timer *timer = &ticker->timers[cpu];
    g_clear_pointer(&timer->link, bpf_link__destroy);
    timer->pace = pace_start(ticker->period_ns, 0, ticker->random);
    g_auto(Fd) fd = clocks_open(ticker->clocks, cpu, timer->pace.period_ns);
    if (fd < 0 && errno == ENODEV)
        return true; /* offline */
    if (fd < 0)
        return fail(error, "cannot open a timer on CPU %d: %s. See \"smolder check\".", cpu,
                    g_strerror(errno));

    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = ticker->stream);
    timer->link = bpf_program__attach_perf_event_opts(ticker->program, fd, &options);
    if (!timer->link)
        return fail_errno(error, "cannot attach to the timer on CPU %d", cpu);
    timer->fd = g_steal_fd(&fd);
    /* Attaching has started it. */
    timer->pace.began_ns = monotonic_ns();
    timer->pace.ends_ns += timer->pace.began_ns;
    g_cond_signal(&ticker->changed);
    return true;
}

bool ticker_refresh(Ticker *ticker, GError **error)
{
    for (int cpu = 0; cpu < ticker->possible_cpus; cpu++) {
        LOCK(ticker);
        if (!is_running(&ticker->timers[cpu]) && !start_timer(ticker, cpu, error))
            return false;
    }
    return true;
}

static Timer *next_to_change(Ticker *ticker)
{
    Timer *next = NULL;
    for (Timer *timer = ticker->timers; timer < ticker->timers + ticker->possible_cpus; timer++)
        if (timer->link && (!next || timer->pace.ends_ns < next->pace.ends_ns))
            next = timer;
    return next;
}

/* The kernel starts a timer afresh when it gets a new period. No tick follows for that long, so
 * this must happen at moments that have nothing to do with any work, the daemon's included. */
static void *keep_pace(void *data)
{
    Ticker *ticker = data;
    for (;;) {
        LOCK(ticker);
        if (ticker->stopping)
            return NULL;
        Timer *timer = next_to_change(ticker);
        int64_t now_ns = monotonic_ns(), due_ns = timer ? timer->pace.ends_ns : INT64_MAX;
        if (timer && now_ns >= due_ns) {
            pace_change(&timer->pace, now_ns, ticker->random);
            ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &timer->pace.period_ns);
        } else {
            g_cond_wait_until(&ticker->changed, &ticker->lock, due_ns / NS_PER_US + 1);
        }
    }
}

Ticker *ticker_new(Clocks *clocks, Sampler *sampler, enum stream stream, uint64_t period_ns,
                   GError **error)
{
    int cpus = libbpf_num_possible_cpus();
    g_autoptr(Ticker) ticker = g_malloc0(sizeof(Ticker) + cpus * sizeof(Timer));
    *ticker = (Ticker){clocks, sampler_tick_program(sampler), stream, (int64_t)period_ns,
                       cpus,   .random = g_rand_new()};
    ticker->pacer = g_thread_new("pacer", keep_pace, ticker);
    return ticker_refresh(ticker, error) ? g_steal_pointer(&ticker) : NULL;
}

static void stop_pacer(Ticker *ticker)
{
    g_mutex_lock(&ticker->lock);
    ticker->stopping = true;
    g_cond_signal(&ticker->changed);
    g_mutex_unlock(&ticker->lock);
    g_thread_join(ticker->pacer);
}

void ticker_free(Ticker *ticker)
{
    if (!ticker)
        return;
    stop_pacer(ticker);
    for (int cpu = 0; cpu < ticker->possible_cpus; cpu++)
        bpf_link__destroy(ticker->timers[cpu].link);
    g_rand_free(ticker->random);
    g_free(ticker);
}

unsigned ticker_cpus(const Ticker *ticker)
{
    unsigned count = 0;
    for (int cpu = 0; cpu < ticker->possible_cpus; cpu++)
        count += ticker->timers[cpu].link != NULL;
    return count;
}
