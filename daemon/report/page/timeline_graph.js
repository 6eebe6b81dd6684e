// What lies under the chart: the flame graph of the selection and its downloads, or why there is
// none.
"use strict";

/** Ends are cut to milliseconds; a query steps inside them, so as to touch no window beside. */
const RANGE_INSET_MS = 2;

/** @param {TimeRange} range @returns {Record<string, string>} */
function rangeQuery({ since, until }, prefix = "") {
    const inset = until - since > 2 * RANGE_INSET_MS ? RANGE_INSET_MS : 0;
    return { [`${prefix}since`]: `${since + inset}`, [`${prefix}until`]: `${until - inset}` };
}

/**
 * The profile of one range, or the difference of two.
 * @param {TimelinePlace} place
 * @param {TimeRange[]} ranges
 * @param {string} format
 */
function profileUrl(place, ranges, format) {
    const view = { ...typeQuery(place), ...(place.service && { service: place.service }), format };
    const [first, second] = ranges;
    return second ?
        daemonUrl("diff", { ...rangeQuery(first, "before-"), ...rangeQuery(second), ...view }) :
        daemonUrl("profile", { ...rangeQuery(first), ...view });
}

/** @param {TimelinePlace} place @returns {string} "" if nothing is selected */
function graphUrl(place) {
    return place.range ? profileUrl(place, rangesOf(place), "html") : "";
}

/** @param {string} type */
function notRecorded(type) {
    return `${PROFILE_TYPES[type].label} was not recorded at this time. ` +
        "The daemon records it only if its configuration says so.";
}

/** @param {string} service @param {string} where */
function nothingOfService(service, where) {
    return `Nothing in this ${where} matches the service “${service}”. ` +
        "Choose “All services” to see the others.";
}

class GraphPane {
    /** @param {HostClock} clock @param {() => void} changed @param {GraphHost} graphHost */
    constructor(clock, changed, graphHost) {
        this.clock = clock;
        this.graphHost = graphHost;
        this.errand = new DaemonErrand(changed);
        this.pane = byId("result", HTMLElement);
        /** @type {HTMLIFrameElement | null} */
        this.frame = null;
        /** Of the graph that is shown or asked for, or "". */
        this.url = "";
        /** Whether that has a window which was still open. It is asked for again once it closes. */
        this.isPartial = false;
    }

    /** @param {TimelinePlace} place @param {HostHistory} held */
    open(place, { host, newest_ms: newest }) {
        const url = graphUrl(place);
        const isPartial =
            rangesOf(place).some(({ until }) => until - RANGE_INSET_MS > Number(newest));
        const { refusal, request } = this.errand;
        const mayWorkNow = !request && refusal && refusal.isPassing;
        if (url === this.url && isPartial === this.isPartial && !mayWorkNow)
            return;
        if (url !== this.url)
            this.close();
        this.url = url;
        this.isPartial = isPartial;
        if (url) {
            this.errand.run(url, (page) => {
                this.embed(page);
                this.offerDownloads(place, host);
            });
        }
    }

    close() {
        this.errand.cancel();
        this.errand.refusal = null;
        if (this.frame)
            this.frame.remove();
        this.frame = null;
        byId("downloads", HTMLElement).replaceChildren();
    }

    /**
     * In a new frame each time, because a frame that loads a second page adds a step for Back.
     * @param {string} page
     */
    embed(page) {
        const hadFocus = this.frame === document.activeElement;
        if (this.frame)
            this.frame.remove();
        const frame = this.frame = Object.assign(document.createElement("iframe"), {
            id: "flame",
            title: "Flame graph",
            srcdoc: GraphPane.withPlainNotes(page),
            graphHost: this.graphHost,
        });
        frame.addEventListener("load", () => {
            this.followTheme();
            if (hadFocus)
                frame.focus();
        });
        this.pane.append(frame);
    }

    followAddress() {
        if (this.frame && this.frame.contentWindow)
            this.frame.contentWindow.dispatchEvent(new Event("popstate"));
    }

    /**
     * html.c escapes every quote within a string, so no name can pass for this field.
     * @param {string} page
     */
    static withPlainNotes(page) {
        return page.replace(/^"notes":(\[(?:"[^"]*",?)*\])/m, (_, notes) => {
            const plain = JSON.parse(notes).map(withoutFlags).filter(Boolean);
            return `"notes":${JSON.stringify(plain).replace(/</g, "\\u003c")}`;
        });
    }

    followTheme() {
        const inner = this.frame && this.frame.contentDocument;
        if (inner && inner.documentElement)
            inner.documentElement.dataset.theme = document.documentElement.dataset.theme;
    }

    /**
     * pprof has no place for a difference, so there each side is a file.
     * @param {TimelinePlace} place
     * @param {string} host
     */
    offerDownloads(place, host) {
        /** @param {string} label @param {TimeRange[]} ranges @param {string} format */
        const link = (label, ranges, format) => {
            const times = ranges.map(({ since }) =>
                this.clock.wallTime(since).replace(/[-:]/g, "").replace(" ", "T"));
            const name = [host, place.service, place.type, times.join("-vs-")].filter(Boolean)
                .join("-").replace(/[^\w.-]+/g, "_");
            return Object.assign(element("a", "", `↓ ${label}`), {
                href: profileUrl(place, ranges, format),
                download: `${name}.${format === "html" ? "html" : "pb.gz"}`,
                title: `Download as ${label}`,
            });
        };
        const ranges = rangesOf(place);
        const labels = ranges.length === 1 ? ["pprof"] : ["pprof before", "pprof after"];
        byId("downloads", HTMLElement).replaceChildren(
            ...ranges.map((range, side) => link(labels[side], [range], "pprof")),
            link("HTML", ranges, "html"));
    }

    /**
     * Shows the graph if there is one, and otherwise why there is none.
     * @param {TimelinePlace} place
     * @param {string} hint for when nothing is selected
     */
    show(place, hint) {
        const notice = byId("notice", HTMLElement);
        retell(notice, this.frame ? "" : place.range ? this.excuse(place) : hint);
        this.pane.classList.toggle("framing", Boolean(place.range));
    }

    /** @param {TimelinePlace} place */
    excuse({ service, type }) {
        const { refusal, isSlow } = this.errand;
        if (!refusal)
            return isSlow ? DAEMON_SLOW : "Loading…";
        if (refusal.status !== HTTP_NOT_FOUND || /there is no data/i.test(refusal.message))
            return refusal.words;
        if (/no sample type/.test(refusal.message))
            return notRecorded(type);
        return service === null ? refusal.words : nothingOfService(service, "range");
    }
}

/**
 * Hides an element without text. Text that stays is left alone, or it would be read out again.
 * @param {HTMLElement} target
 * @param {string} text
 */
function retell(target, text) {
    if (target.textContent !== text)
        target.textContent = text;
    target.hidden = !text;
}
