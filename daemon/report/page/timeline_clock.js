// Times as the daemon writes them, in its host's zone, whatever zone the browser is in.
"use strict";

/** @typedef {{since_ms: number, offset_seconds: number, name: string}} HostZone */

class HostClock {
    constructor() {
        /** @type {HostZone[]} In the order of time. The first also stands for all before it. */
        this.zones = [];
    }

    /** @param {HostZone[]} zones */
    learn(zones) {
        const all = [...this.zones, ...zones].sort((a, b) => a.since_ms - b.since_ms);
        /** @param {HostZone} zone @param {HostZone | undefined} other */
        const same = (zone, other) =>
            other && other.name === zone.name && other.offset_seconds === zone.offset_seconds;
        this.zones = all.filter((zone, i) => !same(zone, all[i - 1]) || !same(zone, all[i + 1]));
    }

    /** @param {number} time @returns {HostZone} */
    zoneAt(time) {
        return this.zones.filter((zone) => zone.since_ms <= time).pop() || this.zones[0] ||
            { since_ms: 0, offset_seconds: 0, name: "UTC" };
    }

    /** @param {number} time */
    offsetAt(time) {
        return this.zoneAt(time).offset_seconds * 1000;
    }

    /**
     * "2026-03-01 02:55:10"
     * @param {number} time
     */
    wallTime(time) {
        return new Date(time + this.offsetAt(time)).toISOString().slice(0, 19).replace("T", " ");
    }

    /**
     * "02:55:10"
     * @param {number} time
     */
    timeOfDay(time) {
        return this.wallTime(time).slice(11);
    }

    /**
     * "2026-03-01 02:55:10 CET", as in a report's heading.
     * @param {number} time
     */
    moment(time) {
        return `${this.wallTime(time)} ${this.zoneAt(time).name}`;
    }
}
