// The answer of /v1/timeline, as bands to stack. Knows nothing of the document.
"use strict";

/** @typedef {{start_ms: number, duration_ms: number, cores: Record<string, number>}} TimeWindow */
/** @typedef {{since: number, until: number}} Span in Unix milliseconds */
/** @typedef {Span & {cores: number[]}} Step a window, with the cores of each band */

/** Services past this many share one band: more colours could not be told apart. */
const COLOURED_SERVICES = 8;

class Usage {
    /**
     * @param {TimeWindow[]} windows
     * @param {string | null} only the one service to show, or null for all
     */
    constructor(windows, only) {
        /** Each service's mean cores, the busiest first. */
        this.services = Usage.rank(windows);
        const names = only === null ? this.services.map(([name]) => name) : [only];
        /** @type {(string | null)[]} The service of each band; null is the band of the rest. */
        this.bands = names.slice(0, COLOURED_SERVICES);
        if (names.length > COLOURED_SERVICES)
            this.bands.push(null);

        const bandOf = new Map(names.map((name, i) => [name, Math.min(i, COLOURED_SERVICES)]));
        /** @type {Step[]} */
        this.steps = windows.map((each) => {
            const cores = this.bands.map(() => 0);
            for (const [name, value] of Object.entries(each.cores)) {
                const band = bandOf.get(name);
                if (band !== undefined)
                    cores[band] += value;
            }
            return { since: each.start_ms, until: each.start_ms + each.duration_ms, cores };
        }).sort((a, b) => a.since - b.since);
        this.peak = this.steps.reduce((most, step) => Math.max(most, sum(step.cores)), 0);
    }

    /** @param {TimeWindow[]} windows */
    static rank(windows) {
        const duration = sum(windows.map((each) => each.duration_ms)) || 1;
        /** @type {Map<string, number>} */
        const means = new Map();
        for (const each of windows) {
            for (const [name, cores] of Object.entries(each.cores))
                means.set(name, (means.get(name) || 0) + cores * each.duration_ms / duration);
        }
        return [...means].sort((a, b) => b[1] - a[1]);
    }

    /** @param {number} time */
    stepAt(time) {
        return this.steps.find((step) => step.since <= time && time < step.until);
    }

    /**
     * The span widened to the windows that it touches, since a window is not divided; or null.
     * @param {Span} span
     */
    snap({ since, until }) {
        const touched = this.steps.filter((step) => step.until > since && step.since <= until);
        if (touched.length === 0)
            return null;
        return { since: touched[0].since, until: touched[touched.length - 1].until };
    }
}

/** @param {number[]} values */
function sum(values) {
    return values.reduce((all, value) => all + value, 0);
}
