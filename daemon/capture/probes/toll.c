#include "capture/probes/toll.h"

#include "base/error.h"
#include "base/units.h"
#include "capture/probes/mapped_files.h"
#include "format/quantity.h"

#define TRIAL_ROUNDS 10
#define TRIAL_CALLS 20
/* Too hot is that the probes take, in so many steps on end, this share of any one CPU; or that
 * share of their threads' time, as under a quota, and at least so much of a CPU. */
#define STEP_NS (190 * NS_PER_MS)
#define HOT_STEPS 3
#define HOT_CPU_SHARE 0.4
#define HOT_THREAD_SHARE 0.5
#define WARM_CPU_SHARE 0.15

/* Each starts with an instruction of one enum trap. */
G_GNUC_INTERNAL void trial_emulated(void), trial_return(void), trial_stepped(void);
#ifdef __x86_64__
#define JUMP "jmp"
#define COPY "mov %rdi, %rax"
#else
#define JUMP "b"
#define COPY "mov x0, x1"
#endif
__asm__(".pushsection .text\n.p2align 2\n"
        "trial_emulated: " JUMP " 1f\n"
        "trial_return: ret\n"
        "trial_stepped: " COPY "\n"
        "1: ret\n.popsection\n");

static void (*const TRIALS[TRAP_COUNT])(void) = {
    [TRAP_EMULATED] = trial_emulated, [TRAP_RETURN] = trial_return, [TRAP_STEPPED] = trial_stepped};

struct Toll {
    Sampler *sampler;
    GArray *first, *last; /* of struct probe_costs */
    int64_t last_ns;
    unsigned hot_steps;
    double share; /* of their threads' time, in the last step */
};

typedef struct {
    Links *links;
    GError **error;
    bool is_probed;
} Trial;

static void probe_trial(const MappedFile *mapped, void *context)
{
    Trial *trial = context;
    if ((uintptr_t)trial_return - mapped->start >= mapped->end - mapped->start)
        return;
    uint64_t offsets[TRAP_COUNT];
    for (enum trap trap = 0; trap < TRAP_COUNT; trap++)
        offsets[trap] = (uintptr_t)TRIALS[trap] - mapped->start + mapped->offset;
    trial->is_probed =
        links_add(trial->links, getpid(), &mapped->file, offsets, TRAP_COUNT, trial->error);
}

/* The quickest round, so that too little is taken off a call's length rather than too much. */
static uint64_t time_a_hit(enum trap trap)
{
    int64_t quickest_ns = INT64_MAX;
    for (int round = 0; round < TRIAL_ROUNDS; round++) {
        int64_t began_ns = monotonic_ns();
        for (int i = 0; i < TRIAL_CALLS; i++)
            TRIALS[trap]();
        int64_t took_ns = monotonic_ns() - began_ns;
        quickest_ns = MIN(quickest_ns, took_ns);
    }
    return quickest_ns / TRIAL_CALLS;
}

Toll *toll_new(Sampler *sampler, Links *links, GError **error)
{
    Trial trial = {links, error, false};
    mapped_files_of_process(getpid(), probe_trial, &trial);
    if (!trial.is_probed) {
        if (!*error)
            fail(error, "cannot open smolder's own program, to measure what a probe costs.");
        return NULL;
    }
    Toll *toll = g_new0(Toll, 1);
    toll->sampler = sampler;
    uint64_t trap_ns[TRAP_COUNT];
    for (enum trap trap = 0; trap < TRAP_COUNT; trap++)
        trap_ns[trap] = time_a_hit(trap);
    sampler_set_trap_costs(sampler, trap_ns);
    links_remove(links, getpid());
    toll->first = sampler_probe_costs(sampler);
    toll->last = g_array_ref(toll->first);
    toll->last_ns = monotonic_ns();
    return toll;
}

void toll_free(Toll *toll)
{
    if (!toll)
        return;
    g_array_unref(toll->first);
    g_array_unref(toll->last);
    g_free(toll);
}

/* The sums over all CPUs. `busiest_ns` gets the cost on the one that has had the most. */
static struct probe_costs costs_between(const GArray *before, const GArray *after,
                                        uint64_t *busiest_ns)
{
    struct probe_costs sum = {0};
    *busiest_ns = 0;
    for (guint cpu = 0; cpu < after->len; cpu++) {
        const struct probe_costs *from = &g_array_index(before, struct probe_costs, cpu);
        const struct probe_costs *to = &g_array_index(after, struct probe_costs, cpu);
        sum.hits += to->hits - from->hits;
        sum.cost_ns += to->cost_ns - from->cost_ns;
        sum.ran_ns += to->ran_ns - from->ran_ns;
        sum.unseen_returns += to->unseen_returns - from->unseen_returns;
        sum.lost_hits += to->lost_hits - from->lost_hits;
        *busiest_ns = MAX(*busiest_ns, to->cost_ns - from->cost_ns);
    }
    return sum;
}

bool toll_is_too_high(Toll *toll)
{
    double step_ns = (double)(monotonic_ns() - toll->last_ns);
    if (step_ns < STEP_NS)
        return false;
    g_autoptr(GArray) before = toll->last;
    toll->last = sampler_probe_costs(toll->sampler);
    toll->last_ns = monotonic_ns();
    uint64_t busiest_ns;
    struct probe_costs costs = costs_between(before, toll->last, &busiest_ns);
    toll->share = (double)costs.cost_ns / (double)MAX(MAX(costs.ran_ns, costs.cost_ns), 1);
    bool is_hot =
        (double)busiest_ns >= HOT_CPU_SHARE * step_ns ||
        (toll->share >= HOT_THREAD_SHARE && (double)costs.cost_ns >= WARM_CPU_SHARE * step_ns);
    toll->hot_steps = is_hot ? toll->hot_steps + 1 : 0;
    return toll->hot_steps >= HOT_STEPS;
}

void toll_describe(Toll *toll, GString *remarks)
{
    if (toll->hot_steps >= HOT_STEPS)
        g_string_append_printf(remarks,
                               "Too hot to probe, so the capture ended early: the probes took "
                               "%.0f%% of their threads' time. Choose what is called less often.\n",
                               100 * toll->share);
    g_autoptr(GArray) now = sampler_probe_costs(toll->sampler);
    struct probe_costs costs = costs_between(toll->first, now, &(uint64_t){0});
    if (costs.hits)
        g_string_append_printf(
            remarks, "The probes were hit %llu times, which slowed the processes by about %s.\n",
            costs.hits, quantity_of_ns((int64_t)costs.cost_ns).text);
    if (costs.unseen_returns)
        g_string_append_printf(
            remarks, "At least %llu allocations were not seen to return, and are not counted.\n",
            costs.unseen_returns);
    if (costs.lost_hits)
        g_string_append_printf(
            remarks,
            "%llu more hits came while their CPU was serving another, and are not counted.\n",
            costs.lost_hits);
}
