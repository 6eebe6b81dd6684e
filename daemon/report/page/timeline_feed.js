// Keeps the windows that the chart shows fresh. A day takes the daemon seconds to read, so mostly
// only the newest windows are asked for.
"use strict";

/**
 * @typedef {object} FedWindow one of the answer of /v1/timeline
 * @property {number} start_ms
 * @property {number} duration_ms
 * @property {Record<string, number>} [cores]
 * @property {Record<string, number> | null} [rates] for another type; null if it was not recorded
 * @property {boolean} [open]
 */

/** A live chart gets new windows this many times in its length, and at least once in so long. */
const REFRESHES_PER_SPAN = 150;
const LONGEST_REFRESH_MS = 15000;
/** The history merges old windows, so now and then all are read again. */
const RELOAD_MS = 10 * MINUTE_MS;

class TimelineFeed {
    /** @param {HostClock} clock @param {() => void} changed */
    constructor(clock, changed) {
        this.clock = clock;
        this.errand = new DaemonErrand(changed);
        /** @type {FedWindow[]} */
        this.windows = [];
        /** @type {TimeRange} What the chart is to show. */
        this.view = { since: 0, until: 1 };
        this.leftOutCpus = "";
        /** What was asked for: the type, and the span or the zoom. */
        this.subject = { type: "", view: "" };
        /** By the host's clock, when all windows were last read, and when the newest; or 0. */
        this.loadedAt = this.refreshedAt = 0;
    }

    /** Whether the daemon has said what there is, even if that is nothing. */
    get isLoaded() {
        return this.loadedAt > 0 || this.isEmpty;
    }

    get isEmpty() {
        const { refusal } = this.errand;
        return refusal !== null && refusal.status === HTTP_NOT_FOUND;
    }

    /**
     * Starts afresh if the place is of another type, span or zoom.
     * @param {TimelinePlace} place
     * @param {number} now
     */
    aim(place, now) {
        const subject = {
            type: JSON.stringify(typeQuery(place)),
            view: JSON.stringify(place.zoom || place.span),
        };
        if (subject.type === this.subject.type && subject.view === this.subject.view)
            return;
        if (subject.type !== this.subject.type)
            this.windows = [];
        this.subject = subject;
        this.view = TimelineFeed.viewOf(place, now);
        this.loadedAt = 0;
        this.errand.cancel();
        this.errand.refusal = null;
    }

    /** @param {TimelinePlace} place @param {number} now */
    static viewOf({ zoom, span }, now) {
        return zoom || { since: now - LIVE_SPANS[span].length, until: now };
    }

    /**
     * Asks for what is due, if anything.
     * @param {TimelinePlace} place
     * @param {number} now
     */
    refresh(place, now) {
        if (this.errand.request)
            return;
        const view = TimelineFeed.viewOf(place, now);
        const closed = this.windows.filter((each) => !each.open).pop();
        const isWhole = !this.loadedAt || !closed || Math.abs(now - this.loadedAt) > RELOAD_MS;
        if (!this.isDue(place, now, isWhole))
            return;
        const since = isWhole || !closed ? view.since :
            clamp(closed.start_ms + closed.duration_ms, view.since, view.until - 1);
        const until = place.zoom ? `${view.until}` : "now";
        const url = daemonUrl("timeline", { ...typeQuery(place), since: `${since}`, until });
        this.errand.run(url, (body) => {
            this.take(JSON.parse(body), isWhole, view);
            this.refreshedAt = now;
            this.loadedAt = isWhole ? now : this.loadedAt;
        });
    }

    /** @param {TimelinePlace} place @param {number} now @param {boolean} isWhole */
    isDue(place, now, isWhole) {
        if (this.errand.refusal || isWhole)
            return true;
        const { since, until } = this.view;
        const period = Math.min((until - since) / REFRESHES_PER_SPAN, LONGEST_REFRESH_MS);
        const isGrowing = !place.zoom || this.windows.some((each) => each.open);
        return isGrowing && Math.abs(now - this.refreshedAt) >= period;
    }

    /**
     * @param {{windows: FedWindow[], zones: HostZone[], left_out_cpus?: string}} answer
     * @param {boolean} isWhole
     * @param {TimeRange} view
     */
    take({ windows, zones, left_out_cpus: leftOut = "" }, isWhole, view) {
        const first = windows.length ? windows[0].start_ms : Infinity;
        const kept = isWhole ? [] : this.windows.filter((each) =>
            !each.open && each.start_ms < first && each.start_ms + each.duration_ms > view.since);
        this.windows = [...kept, ...windows];
        this.view = view;
        this.leftOutCpus = isWhole ? leftOut : this.leftOutCpus || leftOut;
        this.clock.learn(zones);
    }
}
