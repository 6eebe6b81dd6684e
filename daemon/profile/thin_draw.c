/* A stack of at least the threshold stays. A lighter one stays with a chance in proportion to its
 * weight, and then weighs about the threshold.
 *
 * The light ones are drawn by the pivotal method (Deville and Tillé): in the tree's order, two at a
 * time compete for their joint chance. So a fixed number stays, and a subtree's total is off by
 * less than two picks. Taking every nth would fall in step with a tree that repeats, such as a
 * thousand like threads, and always pick the same function of each. */
#include "profile/thin_draw.h"

#include <math.h>
#include <string.h>

/* Gains and losses, as in a difference of heaps, are drawn apart. */
#define POOL_COUNT (2 * ROOT_KINDS)
#define ROUNDING 1e-6

enum {
    FATE_ABSENT, /* it has nothing of this measure */
    FATE_WHOLE,
    FATE_DROPPED,
    FATE_PICKED,
};

static bool is_count(const Profile *profile, size_t column)
{
    return g_str_equal(profile_column(profile, column)->unit, "count");
}

Measure measure_at(const Profile *profile, size_t first)
{
    size_t columns = profile->columns->len, leader = first;
    if (first + 1 < columns && is_count(profile, first) && !is_count(profile, first + 1) &&
        !profile_column(profile, first + 1)->is_max)
        leader++;
    size_t summed_end = leader + 1;
    if (leader == first && summed_end < columns &&
        g_str_equal(profile_column(profile, summed_end)->unit, UNIT_EVENTS_BEHIND))
        summed_end++;
    size_t end = summed_end;
    while (end < columns && profile_column(profile, end)->is_max)
        end++;
    return (Measure){first, leader, summed_end, end};
}

/* The `index`th number in [0, 1) of the seed's sequence, by SplitMix64. */
static double chance(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + index * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static int64_t value_at(const Draw *draw, size_t column, size_t position)
{
    return *stack_value(draw->profile, column, draw->stacks[position]);
}

static double weight_at(const Draw *draw, size_t position)
{
    int64_t weight = value_at(draw, draw->measure.leader, position);
    for (size_t column = draw->measure.first; !weight && column < draw->measure.end; column++)
        weight = value_at(draw, column, position) != 0;
    return fabs((double)weight);
}

static size_t pool_at(const Draw *draw, size_t position)
{
    return 2 * draw->roots[draw->stacks[position]] +
           (value_at(draw, draw->measure.leader, position) < 0);
}

/* The weight at which `wanted` stacks are expected to stay, or 0 if all can. */
static double find_threshold(const Draw *draw, size_t wanted)
{
    double threshold = INFINITY;
    for (size_t known = SIZE_MAX;;) {
        size_t heavy = 0, light = 0;
        double light_weight = 0;
        for (size_t i = 0; i < draw->count; i++) {
            double weight = weight_at(draw, i);
            heavy += weight >= threshold;
            light += weight > 0 && weight < threshold;
            light_weight += weight < threshold ? weight : 0;
        }
        if (heavy + light <= wanted)
            return 0;
        if (heavy == known || heavy >= wanted)
            return threshold;
        known = heavy;
        threshold = MIN(threshold, light_weight / (double)(wanted - heavy));
    }
}

static void spare_maximums(Draw *draw)
{
    for (size_t column = draw->measure.first; column < draw->measure.end; column++) {
        if (!profile_column(draw->profile, column)->is_max)
            continue;
        size_t best = 0;
        for (size_t i = 1; i < draw->count; i++)
            if (value_at(draw, column, i) > value_at(draw, column, best))
                best = i;
        if (draw->count && value_at(draw, column, best) > 0)
            draw->fates[best] = FATE_WHOLE;
    }
}

/* The light stacks under one root. */
typedef struct {
    double weight, step;
    size_t picks_left;
    size_t holder; /* the position of the stack that is still undecided */
    double held;   /* its chance */
} Pool;

static void compete(Draw *draw, Pool *pool, size_t position)
{
    double own = weight_at(draw, position) / pool->step, joint = pool->held + own;
    double luck = chance(draw->seed, position);
    if (joint < 1 || pool->picks_left == 1) {
        if (luck * joint >= pool->held)
            pool->holder = position;
        pool->held = joint;
        return;
    }
    bool holder_wins = pool->held > 0 && luck * (2 - joint) < 1 - own;
    draw->fates[holder_wins ? pool->holder : position] = FATE_PICKED;
    if (holder_wins)
        pool->holder = position;
    pool->held = joint - 1;
    pool->picks_left--;
}

void draw_choose(Draw *draw, size_t wanted)
{
    double threshold = find_threshold(draw, wanted);
    for (size_t i = 0; i < draw->count; i++) {
        double weight = weight_at(draw, i);
        draw->fates[i] = !weight ? FATE_ABSENT : weight < threshold ? FATE_DROPPED : FATE_WHOLE;
    }
    if (!threshold)
        return;
    spare_maximums(draw);

    Pool pools[POOL_COUNT] = {0};
    for (size_t i = 0; i < draw->count; i++) {
        if (draw->fates[i] == FATE_DROPPED) {
            pools[pool_at(draw, i)].weight += weight_at(draw, i);
            pools[pool_at(draw, i)].holder = i;
        }
    }
    for (Pool *pool = pools; pool < pools + POOL_COUNT; pool++) {
        pool->picks_left = MAX(1, (size_t)(pool->weight / threshold + ROUNDING));
        pool->step = pool->weight / (double)pool->picks_left;
    }
    for (size_t i = 0; i < draw->count; i++)
        if (draw->fates[i] == FATE_DROPPED)
            compete(draw, &pools[pool_at(draw, i)], i);
    for (Pool *pool = pools; pool < pools + POOL_COUNT; pool++)
        if (pool->weight)
            draw->fates[pool->holder] = FATE_PICKED;
}

bool draw_keeps(const Draw *draw, size_t position)
{
    return draw->fates[position] == FATE_WHOLE || draw->fates[position] == FATE_PICKED;
}

/* What the dropped stacks of one pool had in one column, on its way to the picked ones. */
typedef struct {
    double step; /* the weight that a pick stands for */
    size_t picks, picks_paid;
    int64_t amount, paid;
    double claims, claims_paid;
} Estate;

/* What a pick lacks of its value divided by its chance. */
static double claim_at(const Draw *draw, const Estate *estate, size_t column, size_t position)
{
    double gain = MAX(0, estate->step / weight_at(draw, position) - 1);
    return fabs((double)value_at(draw, column, position)) * gain;
}

static void assess(const Draw *draw, size_t column, Estate *estates)
{
    for (size_t i = 0; i < draw->count; i++) {
        Estate *estate = &estates[pool_at(draw, i)];
        if (draw->fates[i] == FATE_DROPPED)
            estate->amount = value_sum(estate->amount, value_at(draw, column, i));
        if (draw->fates[i] >= FATE_DROPPED)
            estate->step += weight_at(draw, i);
        estate->picks += draw->fates[i] == FATE_PICKED;
    }
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        estates[pool].step /= (double)MAX(1, estates[pool].picks);
    for (size_t i = 0; i < draw->count; i++) {
        Estate *estate = &estates[pool_at(draw, i)];
        if (draw->fates[i] == FATE_PICKED)
            estate->claims += claim_at(draw, estate, column, i);
    }
}

/* Pays in whole units. Each unit falls due at a random point of its own, which keeps the rounding
 * unbiased and out of step with the tree. */
static int64_t pay(Estate *estate, double claim, uint64_t seed)
{
    estate->claims_paid += claim;
    estate->picks_paid++;
    double part = estate->claims ? estate->claims_paid / estate->claims
                                 : (double)estate->picks_paid / (double)estate->picks;
    double all = fabs((double)estate->amount), due = floor(all * part);
    due += all * part - due > chance(~seed, (uint64_t)due);

    int64_t before = estate->paid;
    bool is_last = estate->picks_paid == estate->picks || due >= all;
    estate->paid = is_last ? estate->amount : (int64_t)copysign(due, (double)estate->amount);
    return estate->paid - before;
}

/* The picks of one column. */
typedef struct {
    Estate estates[POOL_COUNT];
    double sum, squares;
} Payout;

/* What one sample adds to the column, where that is known, and no light stack has less. */
static double sample_size(const Draw *draw, size_t column)
{
    double size = (double)MAX(1, draw->profile->info.period_ns);
    if (is_count(draw->profile, column))
        size = 1;
    for (size_t i = 0; i < draw->count; i++)
        if (draw->fates[i] >= FATE_DROPPED)
            size = MIN(size, fabs((double)value_at(draw, column, i)));
    return size;
}

void draw_settle(const Draw *draw, KeptStack keep, void *context, double *grains)
{
    size_t first = draw->measure.first, summed = draw->measure.summed_end - first;
    bool any_dropped = memchr(draw->fates, FATE_DROPPED, draw->count);
    Payout payouts[2] = {0};
    for (size_t i = 0; i < summed && any_dropped; i++)
        assess(draw, first + i, payouts[i].estates);

    g_autofree int64_t *values = g_new0(int64_t, draw->profile->columns->len);
    for (size_t position = 0; position < draw->count; position++) {
        if (!draw_keeps(draw, position))
            continue;
        for (size_t column = first; column < draw->measure.end; column++)
            values[column] = value_at(draw, column, position);
        for (size_t i = 0; i < summed && any_dropped && draw->fates[position] == FATE_PICKED; i++) {
            Estate *estate = &payouts[i].estates[pool_at(draw, position)];
            int64_t *value = &values[first + i];
            *value = value_sum(
                *value, pay(estate, claim_at(draw, estate, first + i, position), draw->seed));
            payouts[i].sum += fabs((double)*value);
            payouts[i].squares += (double)*value * (double)*value;
        }
        keep(draw->stacks[position], values, context);
    }
    for (size_t i = 0; i < summed; i++)
        if (payouts[i].sum)
            grains[first + i] =
                MAX(0, payouts[i].squares / payouts[i].sum - sample_size(draw, first + i));
}
