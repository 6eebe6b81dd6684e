// What the timeline page shows, and how that is written in its address. Knows nothing else.
"use strict";

/** @typedef {{since: number, until: number}} TimeRange in Unix milliseconds */

/**
 * @typedef {object} TimelinePlace
 * @property {string} span a key of LIVE_SPANS
 * @property {TimeRange | null} zoom what the chart shows instead of the span
 * @property {TimeRange | null} range the selection
 * @property {TimeRange | null} compare the range that was kept to compare the selection with
 * @property {string | null} service
 * @property {string} type a key of PROFILE_TYPES
 * @property {boolean} idle whether idle waits count
 * @property {string} graph the flame graph's own address
 */

const MINUTE_MS = 60000;
const DAY_MS = 1440 * MINUTE_MS;

/** @type {Record<string, {label: string, length: number}>} */
const LIVE_SPANS = {
    "5m": { label: "Last 5 minutes", length: 5 * MINUTE_MS },
    "15m": { label: "Last 15 minutes", length: 15 * MINUTE_MS },
    "1h": { label: "Last hour", length: 60 * MINUTE_MS },
    "6h": { label: "Last 6 hours", length: 360 * MINUTE_MS },
    "24h": { label: "Last 24 hours", length: DAY_MS },
};

/** @type {Record<string, {label: string, unit: string, isWait: boolean, nothing?: string}>} */
const PROFILE_TYPES = {
    cpu: { label: "CPU", unit: "cores", isWait: false, nothing: "Nothing ran" },
    offcpu: { label: "Off-CPU time", unit: "threads", isWait: true },
    waits: { label: "Wait count", unit: "waits/s", isWait: true },
    faulted: { label: "Memory growth", unit: "MiB/s", isWait: false, nothing: "Nothing grew" },
};

const DEFAULT_SPAN = "15m";
const DEFAULT_TYPE = "cpu";
const LONGEST_RANGE_MS = 366 * DAY_MS;

/** @param {string | null} text "SINCE-UNTIL" */
function parseTimeRange(text) {
    const [since, until] = /^1?\d{12}-1?\d{12}$|^[2-8]\d{12}-[2-8]\d{12}$/.test(text || "") ?
        String(text).split("-").map(Number) : [0, 0];
    return since < until && until - since <= LONGEST_RANGE_MS ? { since, until } : null;
}

/**
 * What is missing or malformed has its default.
 * @param {string} text
 * @returns {TimelinePlace}
 */
function parseTimelinePlace(text) {
    const given = new URLSearchParams(text);
    /** @param {string} name @param {object} choices @param {string} fallback */
    const choice = (name, choices, fallback) =>
        Object.keys(choices).find((key) => key === given.get(name)) || fallback;
    const type = choice("type", PROFILE_TYPES, DEFAULT_TYPE);
    return {
        span: choice("span", LIVE_SPANS, DEFAULT_SPAN),
        zoom: parseTimeRange(given.get("view")),
        range: parseTimeRange(given.get("range")),
        compare: parseTimeRange(given.get("compare")),
        service: given.get("service") || null,
        type,
        idle: PROFILE_TYPES[type].isWait && given.has("idle"),
        graph: given.get("graph") || "",
    };
}

/** @param {TimelinePlace} place */
function formatTimelinePlace(place) {
    /** @param {TimeRange | null} range */
    const text = (range) => range && `${range.since}-${range.until}`;
    const values = {
        span: place.span !== DEFAULT_SPAN && place.span,
        view: text(place.zoom),
        range: text(place.range),
        compare: text(place.compare),
        service: place.service,
        type: place.type !== DEFAULT_TYPE && place.type,
        idle: place.idle && PROFILE_TYPES[place.type].isWait && "yes",
        graph: place.graph,
    };
    const given = new URLSearchParams();
    for (const [name, value] of Object.entries(values)) {
        if (value)
            given.set(name, value);
    }
    return String(given);
}

/**
 * The selected ranges, the earlier first.
 * @param {TimelinePlace} place
 */
function rangesOf({ range, compare }) {
    return [compare, range].flatMap((each) => (each ? [each] : []))
        .sort((a, b) => a.since - b.since);
}

/**
 * The parameters that choose the type, for the chart and the graph alike.
 * @param {TimelinePlace} place
 * @returns {Record<string, string>}
 */
function typeQuery({ type, idle }) {
    return idle ? { type, "show-idle": "yes" } : { type };
}
