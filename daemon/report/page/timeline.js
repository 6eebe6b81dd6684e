// The timeline page: joins the address and the controls to the chart and the flame graph.
"use strict";

const NARROWEST_VIEW_MS = MINUTE_MS / 2;
/** Zooming in on a short selection leaves this much around it, at first. */
const CONTEXT_MS = 5 * MINUTE_MS;
const ZOOM_FACTOR = 3;

class TimelinePage {
    constructor() {
        const render = () => this.render();
        this.place = parseTimelinePlace(PAGE_ADDRESS.read());
        this.clock = new HostClock();
        this.pulse = new DaemonPulse(() => this.update());
        this.feed = new TimelineFeed(this.clock, render);
        this.graph = new GraphPane(this.clock, render, {
            read: () => this.place.graph,
            write: (graph, isStep) => {
                this.place.graph = graph;
                PAGE_ADDRESS.write(formatTimelinePlace(this.place), isStep);
            },
            leave: () => {
                this.chart.pane.focus();
                this.clearSelection();
            },
        });
        this.chart = new Chart(this.clock);
        this.legend = new ServiceLegend(this.chart, (service) => this.go({ service }));
        this.cursor = new ChartCursor(this.chart, () => this.renderSelection(), (range) => {
            this.go({ range });
            this.missed = !range;
            this.render();
        });
        /** Whether the last click was where there is no data. */
        this.missed = false;
        /** Whether the place came from the address, which may be days old. */
        this.hasArrived = true;

        this.listen();
        this.cursor.rest(this.place.range);
        this.render();
        this.pulse.beat();
    }

    listen() {
        const type = byId("type", HTMLSelectElement);
        const span = byId("span", HTMLSelectElement);
        /** @param {Record<string, {label: string}>} choices */
        const options = (choices) =>
            Object.entries(choices).map(([key, { label }]) => new Option(label, key));
        type.append(...options(PROFILE_TYPES));
        span.append(...options(LIVE_SPANS),
            Object.assign(new Option("Zoomed", ""), { hidden: true, disabled: true }));
        type.addEventListener("change", () => this.go({ type: type.value }));
        span.addEventListener("change", () => this.go({ span: span.value, zoom: null }));

        /** @type {Record<string, () => void>} */
        const buttons = {
            "idle": () => this.go({ idle: !this.place.idle }),
            "zoom-in": () => this.zoomIn(),
            "zoom-out": () => this.zoomOut(),
            "compare": () => this.toggleComparison(),
            "clear": () => this.clearSelection(),
        };
        for (const [id, action] of Object.entries(buttons))
            byId(id, HTMLElement).addEventListener("click", action);
        document.addEventListener("keydown", (event) => {
            const key = event.key === "=" ? "+" : event.key;
            const id = Object.keys(buttons)
                .find((each) => byId(each, HTMLElement).getAttribute("aria-keyshortcuts") === key);
            if (id && (key === "Escape" || isPageKey(event)))
                byId(id, HTMLElement).click();
        });
        addEventListener("hashchange", () => {
            this.hasArrived = true;
            this.enter(parseTimelinePlace(PAGE_ADDRESS.read()));
            this.graph.followAddress();
        });
        followTheme(() => {
            this.chart.draw();
            this.graph.followTheme();
        });
    }

    /**
     * Each change is one step for Back. Another graph starts afresh: a zoom could hide its cause.
     * @param {Partial<TimelinePlace>} change
     */
    go(change) {
        const place = { ...this.place, ...change };
        if (graphUrl(place) !== graphUrl(this.place))
            place.graph = "";
        const text = formatTimelinePlace(place);
        if (text !== formatTimelinePlace(this.place))
            PAGE_ADDRESS.write(text, true);
        this.enter(parseTimelinePlace(text));
    }

    /** @param {TimelinePlace} place */
    enter(place) {
        this.place = place;
        this.missed = false;
        this.cursor.rest(this.place.range);
        this.update();
    }

    get now() {
        return this.pulse.history ? this.pulse.history.now_ms : 0;
    }

    /**
     * A view about a time, that does not pass the present.
     * @param {number} middle
     * @param {number} length
     */
    viewAround(middle, length) {
        const until = Math.round(Math.min(this.now, middle + length / 2));
        return { since: until - Math.round(length), until };
    }

    /** To the selection if there is one, and otherwise to the middle, or the present. */
    zoomIn() {
        const { view } = this.feed;
        const selected = this.cursor.draft || this.place.range;
        let length = lengthOf(view) / ZOOM_FACTOR;
        let middle = this.place.zoom ? (view.since + view.until) / 2 : view.until;
        if (selected) {
            const fitted = Math.max(1.5 * lengthOf(selected), Math.min(CONTEXT_MS, length));
            length = fitted < 0.9 * lengthOf(view) ? fitted : length;
            middle = (selected.since + selected.until) / 2;
        }
        this.go({ zoom: this.viewAround(middle, Math.max(length, NARROWEST_VIEW_MS)) });
    }

    /** Back to the live span, once it has grown to that. */
    zoomOut() {
        const { zoom, span } = this.place;
        const spans = Object.keys(LIVE_SPANS);
        if (!zoom) {
            this.go({ span: spans[spans.indexOf(span) + 1] });
            return;
        }
        const live = LIVE_SPANS[span].length;
        const length = Math.min(lengthOf(zoom) * ZOOM_FACTOR, DAY_MS);
        const isLive = length >= live && zoom.since >= this.now - live;
        this.go({ zoom: isLive ? null : this.viewAround((zoom.since + zoom.until) / 2, length) });
    }

    clearSelection() {
        this.go({ range: null, compare: null });
    }

    toggleComparison() {
        const { range, compare } = this.place;
        this.go(compare ? { range: range || compare, compare: null } :
            { range: null, compare: this.cursor.draft || range });
    }

    /** A link outlives its span, so the chart goes to where the selection is. */
    revealSelection() {
        const { place } = this;
        const ranges = rangesOf(place);
        const { length } = LIVE_SPANS[place.span];
        if (place.zoom || ranges.every(({ until }) => until > this.now - length))
            return;
        const [since, until] = [ranges[0].since, Math.max(...ranges.map((each) => each.until))];
        place.zoom = this.viewAround((since + until) / 2, Math.max(length, 1.5 * (until - since)));
        PAGE_ADDRESS.write(formatTimelinePlace(place), false);
    }

    /** Asks the daemon for what the place needs, after each pulse and each change of place. */
    update() {
        const { pulse: { history: held, refusal }, feed, graph, place } = this;
        if (held) {
            this.clock.learn([held.zone]);
            if (this.hasArrived)
                this.revealSelection();
            this.hasArrived = false;
            feed.aim(place, held.now_ms);
            if (!refusal)
                feed.refresh(place, held.now_ms);
            graph.open(place, held);
        }
        if (refusal) {
            feed.errand.abandon(refusal);
            graph.errand.abandon(refusal);
        }
        this.render();
    }

    render() {
        const { place, feed, chart, pulse: { history: held } } = this;
        const { label, unit } = PROFILE_TYPES[place.type];
        if (held) {
            document.title = `${held.host} · smolder`;
            retell(byId("host", HTMLElement), held.host);
            const zones = new Set([feed.view.since, feed.view.until]
                .map((time) => this.clock.zoneAt(time).name));
            const leftOut = feed.leftOutCpus && ` (isolated CPUs left out: ${feed.leftOutCpus})`;
            retell(byId("state", HTMLElement),
                `${label} by service${leftOut} · times in ${[...zones].join(" and ")}`);
            chart.show(new TimelineSeries(feed.windows, feed.view, place.service), unit);
        }
        const trouble = this.trouble();
        retell(byId("trouble", HTMLElement), trouble);
        chart.pane.classList.toggle("stale", Boolean(trouble) || !feed.isLoaded);
        retell(byId("blank", HTMLElement), trouble ? "" : this.whyBlank());
        this.graph.show(place, this.hint());
        this.renderControls();
        this.renderSelection();
    }

    trouble() {
        const { feed } = this;
        const refusal = this.pulse.refusal || !feed.isEmpty && feed.errand.refusal;
        if (refusal)
            return refusal.words;
        return feed.errand.isSlow ? DAEMON_SLOW : "";
    }

    /** "" if the chart has something to show. */
    whyBlank() {
        const { place, chart: { series }, pulse: { history: held } } = this;
        if (!held || !this.feed.isLoaded)
            return "Loading…";
        if (series.peak > 0)
            return "";
        if (series.lacksType)
            return notRecorded(place.type);
        if (series.steps.length === 0)
            return this.whyNoData(held);
        if (place.service !== null)
            return nothingOfService(place.service, "span");
        if (!PROFILE_TYPES[place.type].isWait)
            return `${PROFILE_TYPES[place.type].nothing} in this span.`;
        return place.idle ? "Nothing waited in this span." : "Only idle threads waited here.";
    }

    /** @param {HostHistory} held */
    whyNoData({ oldest_ms: oldest, newest_ms: newest }) {
        if (!this.place.zoom && (!oldest || this.feed.windows.some((each) => each.open)))
            return "No data yet: the daemon has only just started. Give it a few seconds.";
        if (!oldest || !newest)
            return "There is no data in this span.";
        const [first, last] = [oldest, newest].map((time) => this.clock.moment(time));
        return `There is no data in this span. The history runs from ${first} to ${last}.`;
    }

    hint() {
        if (this.missed)
            return "There is no data there. Click or drag on the coloured part of the chart.";
        if (this.place.compare)
            return "Now select the range to compare it with.";
        return this.chart.series.peak > 0 ?
            "Click a spike, or drag across the chart, to see what happened then." : "";
    }

    renderControls() {
        const { place, feed } = this;
        const choices = { type: place.type, span: place.zoom ? "" : place.span };
        for (const [id, value] of Object.entries(choices)) {
            // Setting it would disturb a menu that is open.
            if (byId(id, HTMLSelectElement).value !== value)
                byId(id, HTMLSelectElement).value = value;
        }
        byId("idle", HTMLElement).hidden = !PROFILE_TYPES[place.type].isWait;
        byId("idle", HTMLElement).setAttribute("aria-pressed", String(place.idle));
        byId("compare", HTMLElement).setAttribute("aria-pressed", String(Boolean(place.compare)));
        const length = lengthOf(feed.view);
        byId("zoom-in", HTMLButtonElement).disabled = !this.now || length <= NARROWEST_VIEW_MS;
        byId("zoom-out", HTMLButtonElement).disabled = !this.now || length >= DAY_MS;
    }

    renderSelection() {
        const { chart, place } = this;
        const range = this.cursor.draft || place.range;
        // Windows may have been merged since the range was chosen. One that the chart's edge cuts
        // must not shrink.
        const ranges = rangesOf({ ...place, range }).map((each) => {
            const { since, until } = chart.series.snap(each) || each;
            return { since: Math.min(since, each.since), until: Math.max(until, each.until) };
        });
        const labels = ranges.length > 1 ? ["Before", "After"] : [""];
        chart.marks = ranges.map((each, side) => ({ ...each, label: labels[side] ||
            `${this.clock.timeOfDay(each.since)} – ${this.clock.timeOfDay(each.until)}` }));
        chart.draw();
        const isOnChart = !range || chart.series.holds(range);
        this.legend.show(isOnChart ? range : null);
        byId("beyond", HTMLElement).hidden = isOnChart;

        byId("selection", HTMLElement).hidden = ranges.length === 0;
        byId("downloads", HTMLElement).hidden = Boolean(this.cursor.draft);
        byId("unopened", HTMLElement).hidden = !this.cursor.draft || Boolean(this.cursor.press);
        /** @param {number} time */
        const moment = (time) => element("time", "", this.clock.moment(time));
        const lines = ranges.map((each, side) => element("div", "",
            labels[side] && `${labels[side]}: `, moment(each.since), " to ", moment(each.until)));
        // Left alone if it is the same, since the user may be copying it.
        const shown = byId("range", HTMLElement);
        if (shown.textContent !== lines.map((line) => line.textContent).join(""))
            shown.replaceChildren(...lines);
    }
}

const timelinePage = new TimelinePage();
