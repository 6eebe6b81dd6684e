// The windows of a timeline as steps to stack and to select. Knows nothing of the document.
"use strict";

/** @typedef {TimeRange & {rates: Map<string, number>, total: number}} SeriesStep */
/** @typedef {[string, number]} ServiceRate */

/** More colours could not be told apart, so the other services share one band. */
const MOST_BANDS = 10;
/** So many of the bands go to the highest peaks, since a spike may be a quiet service's. */
const BANDS_BY_PEAK = 3;
/** A window that is shorter than this, and than half the one before, has too few samples. */
const STUB_MS = 5000;
/** Windows that are no further apart are neighbours. */
const SEAM_MS = 1000;
/** No setting makes a window this short. */
const SLIVER_MS = 50;
/** A spike passes the usual height by this share of it, or by so many of the usual deviations. */
const SPIKE_SHARE = 0.25;
const SPIKE_DEVIATIONS = 5;

/** @param {Iterable<number>} values */
function addUp(values) {
    return [...values].reduce((all, value) => all + value, 0);
}

/** @param {number[]} values at least one */
function median(values) {
    return [...values].sort((a, b) => a - b)[values.length >> 1];
}

/** @param {TimeRange} range */
function lengthOf({ since, until }) {
    return until - since;
}

/** @param {TimeRange} range @param {TimeRange} other */
function overlap(range, other) {
    return range.until > other.since && range.since < other.until;
}

/**
 * To the places that reports have, and fewer for a large one.
 * @param {number} rate
 */
function formatRate(rate) {
    return rate.toFixed(rate < 10 ? 3 : rate < 1000 ? 1 : 0);
}

class TimelineSeries {
    /**
     * @param {FedWindow[]} windows
     * @param {TimeRange} view
     * @param {string | null} only the one service to show, or null for all
     */
    constructor(windows, view, only) {
        this.view = view;
        this.only = only;
        /** Whether there are windows here, but none has the type. */
        this.lacksType = windows.length > 0 && windows.every((each) => each.rates === null);
        this.steps = TimelineSeries.stepsOf(windows).filter((step) => overlap(step, view));
        for (const step of this.steps)
            step.total = only === null ? addUp(step.rates.values()) : step.rates.get(only) || 0;
        this.peak = this.steps.reduce((most, step) => Math.max(most, step.total), 0);
        /** Each service's mean, the busiest first. */
        this.services = TimelineSeries.means(this.steps);
        /** The services that have a colour of their own. */
        this.coloured = this.chooseColoured();
    }

    /**
     * A stub's rate is chance, and would be a false spike. One that has only just opened is left
     * out, and one that an exit cut short joins the window before it.
     * @param {FedWindow[]} windows
     */
    static stepsOf(windows) {
        /** @type {SeriesStep[]} */
        const steps = [];
        for (const each of [...windows].sort((a, b) => a.start_ms - b.start_ms)) {
            const rates = each.cores || each.rates;
            if (!rates)
                continue;
            const step = { since: each.start_ms, until: each.start_ms + each.duration_ms,
                rates: new Map(Object.entries(rates)), total: 0 };
            const last = steps[steps.length - 1];
            const follows = last && Math.abs(step.since - last.until) < SEAM_MS;
            const isStub =
                lengthOf(step) < STUB_MS && (!follows || lengthOf(step) < lengthOf(last) / 2);
            if (isStub && (each.open || !follows && lengthOf(step) < SLIVER_MS))
                continue;
            if (isStub && follows) {
                last.rates = new Map(TimelineSeries.means([last, step]));
                last.until = step.until;
            } else {
                steps.push(step);
            }
        }
        return steps;
    }

    /** @param {SeriesStep[]} steps @returns {ServiceRate[]} the busiest first */
    static means(steps) {
        const length = addUp(steps.map(lengthOf)) || 1;
        /** @type {Map<string, number>} */
        const means = new Map();
        for (const step of steps) {
            for (const [name, rate] of step.rates)
                means.set(name, (means.get(name) || 0) + rate * lengthOf(step) / length);
        }
        return [...means].sort((a, b) => b[1] - a[1]);
    }

    chooseColoured() {
        const names = this.services.map(([name]) => name);
        /** @param {string} name */
        const peakOf = (name) =>
            this.steps.reduce((most, step) => Math.max(most, step.rates.get(name) || 0), 0);
        const peaks =
            new Map(names.slice(MOST_BANDS - BANDS_BY_PEAK).map((name) => [name, peakOf(name)]));
        const spiky = [...peaks].sort((a, b) => b[1] - a[1]).slice(0, BANDS_BY_PEAK);
        return names.filter((name) => !peaks.has(name) || spiky.some(([other]) => other === name));
    }

    /**
     * The steps that a range touches. Times are cut to the millisecond, so one does not count.
     * @param {TimeRange} range
     */
    within({ since, until }) {
        const slack = until - since > 2 ? 1 : 0;
        const inner = { since: since + slack, until: until - slack };
        return this.steps.filter((step) => overlap(step, inner));
    }

    /**
     * Whether no part of a range is off the chart.
     * @param {TimeRange} range
     */
    holds({ since, until }) {
        const drawn = TimelineSeries.extent(this.steps) || this.view;
        return since >= Math.min(this.view.since, drawn.since) &&
            until <= Math.max(this.view.until, drawn.until);
    }

    /**
     * The range widened to the steps that it touches, since a window is not divided; or null.
     * @param {TimeRange} range
     */
    snap(range) {
        return TimelineSeries.extent(this.within(range));
    }

    /** @param {SeriesStep[]} steps @returns {TimeRange | null} */
    static extent(steps) {
        const last = steps[steps.length - 1];
        return last ? { since: steps[0].since, until: last.until } : null;
    }

    /**
     * The services that are shown, with their means in a range.
     * @param {TimeRange} range
     */
    ratesIn(range) {
        return TimelineSeries.means(this.within(range))
            .filter(([name]) => this.only === null || name === this.only);
    }

    /** @param {SeriesStep[]} steps at least one */
    static tallest(steps) {
        return steps.reduce((best, step) => (step.total > best.total ? step : best));
    }

    /** @param {SeriesStep} top @param {SeriesStep[]} around */
    static isSpike(top, around) {
        const usual = median(around.map((step) => step.total));
        const deviation = median(around.map((step) => Math.abs(step.total - usual)));
        return top.total - usual > Math.min(SPIKE_SHARE * usual, SPIKE_DEVIATIONS * deviation);
    }

    /**
     * What a click at a time means. A step that is too narrow to aim at gives way to a spike within
     * `reach`: the tallest step there, and its neighbours down to half its height.
     * @param {number} time
     * @param {number} reach
     */
    aimedAt(time, reach) {
        const under = this.steps.find((step) => step.since <= time && time < step.until);
        if (under && lengthOf(under) >= 2 * reach)
            return TimelineSeries.extent([under]);
        const near = this.within({ since: time - reach, until: time + reach });
        if (near.length === 0)
            return null;
        const top = TimelineSeries.tallest(near);
        const around = this.within({ since: time - 4 * reach, until: time + 4 * reach });
        if (!TimelineSeries.isSpike(top, around))
            return TimelineSeries.extent([under || top]);

        const usual = median(around.map((step) => step.total));
        let [first, last] = [around.indexOf(top), around.indexOf(top)];
        /** @param {SeriesStep | undefined} step */
        const isHigh = (step) => step && step.total > (top.total + usual) / 2;
        while (isHigh(around[first - 1]))
            first--;
        while (isHigh(around[last + 1]))
            last++;
        return TimelineSeries.extent(around.slice(first, last + 1));
    }
}
