#include "capture/probes/toll.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/units.h"
#include "capture/probes/mapped_files.h"
#include "format/quantity.h"

#define TRIAL_ROUNDS 10
#define TRIAL_CALLS 20
/* Too hot is this share of any one CPU, for so long. */
#define HOT_SHARE 0.4
#define HOT_NS (300 * NS_PER_MS)
#define LEAST_STEP_NS (50 * NS_PER_MS)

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
    int64_t last_ns, cool_ns;
    double hot_share; /* once it has been too high */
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
    toll->last_ns = toll->cool_ns = monotonic_ns();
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

static struct probe_costs costs_between(const GArray *before, const GArray *after, guint cpu)
{
    struct probe_costs costs = g_array_index(after, struct probe_costs, cpu);
    costs.hits -= g_array_index(before, struct probe_costs, cpu).hits;
    costs.cost_ns -= g_array_index(before, struct probe_costs, cpu).cost_ns;
    costs.unseen_returns -= g_array_index(before, struct probe_costs, cpu).unseen_returns;
    return costs;
}

bool toll_is_too_high(Toll *toll)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns - toll->last_ns < LEAST_STEP_NS)
        return false;
    g_autoptr(GArray) before = toll->last;
    toll->last = sampler_probe_costs(toll->sampler);
    double share = 0;
    for (guint cpu = 0; cpu < before->len; cpu++)
        share = MAX(share, (double)costs_between(before, toll->last, cpu).cost_ns /
                               (double)(now_ns - toll->last_ns));
    toll->last_ns = now_ns;
    if (share < HOT_SHARE)
        toll->cool_ns = now_ns;
    if (now_ns - toll->cool_ns >= HOT_NS)
        toll->hot_share = MIN(share, 1);
    return toll->hot_share > 0;
}

void toll_describe(Toll *toll, GString *remarks)
{
    if (toll->hot_share > 0)
        g_string_append_printf(remarks,
                               "Too hot to probe, so the capture ended early: the probes took "
                               "%.0f%% of a CPU. Choose what is called less often.\n",
                               100 * toll->hot_share);
    g_autoptr(GArray) now = sampler_probe_costs(toll->sampler);
    uint64_t hits = 0, cost_ns = 0, unseen = 0;
    for (guint cpu = 0; cpu < now->len; cpu++) {
        struct probe_costs costs = costs_between(toll->first, now, cpu);
        hits += costs.hits;
        cost_ns += costs.cost_ns;
        unseen += costs.unseen_returns;
    }
    if (unseen)
        g_string_append_printf(remarks,
                               "At least %" PRIu64
                               " allocations were not seen to return, and are not counted.\n",
                               unseen);
    g_string_append_printf(
        remarks, "The probes were hit %" PRIu64 " times, which slowed the processes by about %s.\n",
        hits, quantity_of_ns((int64_t)cost_ns).text);
}
