#include "capture/ticker.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/error.h"
#include "base/fd.h"

typedef struct {
    struct bpf_link *link; /* owns the descriptor */
    int fd;
} Timer;

struct Ticker {
    Clocks *clocks;
    const struct bpf_program *program;
    enum stream stream;
    uint64_t period_ns;
    int possible_cpus;
    Timer timers[];
};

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
    g_auto(Fd) fd = clocks_open(ticker->clocks, cpu, ticker->period_ns);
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
    return true;
}

bool ticker_refresh(Ticker *ticker, GError **error)
{
    for (int cpu = 0; cpu < ticker->possible_cpus; cpu++)
        if (!is_running(&ticker->timers[cpu]) && !start_timer(ticker, cpu, error))
            return false;
    return true;
}

Ticker *ticker_new(Clocks *clocks, Sampler *sampler, enum stream stream, uint64_t period_ns,
                   GError **error)
{
    int cpus = libbpf_num_possible_cpus();
    g_autoptr(Ticker) ticker = g_malloc0(sizeof(Ticker) + cpus * sizeof(Timer));
    *ticker = (Ticker){clocks, sampler_tick_program(sampler), stream, period_ns, cpus};
    return ticker_refresh(ticker, error) ? g_steal_pointer(&ticker) : NULL;
}

void ticker_free(Ticker *ticker)
{
    for (int cpu = 0; ticker && cpu < ticker->possible_cpus; cpu++)
        bpf_link__destroy(ticker->timers[cpu].link);
    g_free(ticker);
}

unsigned ticker_cpus(const Ticker *ticker)
{
    unsigned count = 0;
    for (int cpu = 0; cpu < ticker->possible_cpus; cpu++)
        count += ticker->timers[cpu].link != NULL;
    return count;
}
