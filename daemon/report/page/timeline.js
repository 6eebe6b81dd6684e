// The timeline page: keeps the chart fresh, and opens the flame graph of the chosen span.
"use strict";

/** A span is fetched again after this share of its length, so a long one costs the host little. */
const REFRESH_SHARE = 1 / 120;

/**
 * The body of an answer. A refusal is thrown with the daemon's own words.
 * @param {string} path relative, so that the page works behind a proxy's prefix
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 */
async function ask(path, query, signal) {
    const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal }).catch(() => {
        throw new Error("The daemon does not answer.");
    });
    const body = await response.text();
    if (!response.ok)
        throw new Error(body.trim() || `The daemon answered ${response.status}.`);
    return body;
}

/** @param {unknown} error */
function messageOf(error) {
    return error instanceof Error ? error.message : String(error);
}

class TimelinePage {
    constructor() {
        this.chart = new Chart();
        this.spanChoice = byId("span", HTMLSelectElement);
        this.frame = byId("flame", HTMLIFrameElement);
        /** @type {TimeWindow[]} */
        this.windows = [];
        /** @type {string | null} */
        this.service = null;
        /** @type {number | null} Where the drag began. */
        this.dragStart = null;
        /** For the keys: where the selection began, and where it has got to. */
        this.keys = { anchor: 0, end: 0 };
        this.timelineRequest = new AbortController();
        this.flameRequest = new AbortController();
        this.timer = 0;

        followTheme(() => {
            this.chart.draw();
            this.themeFrame();
        });
        this.listen();
        this.refresh();
    }

    listen() {
        const { canvas, pane } = this.chart;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button !== 0)
                return;
            canvas.setPointerCapture(event.pointerId);
            this.dragStart = this.chart.timeAt(event);
            this.hover(event);
        });
        canvas.addEventListener("pointermove", (event) => this.hover(event));
        canvas.addEventListener("pointerleave", hideTooltip);
        canvas.addEventListener("lostpointercapture", () => {
            this.dragStart = null;
            this.openFlameGraph();
        });
        pane.addEventListener("keydown", (event) => this.press(event));
        this.spanChoice.addEventListener("change", () => this.refresh());
        this.frame.addEventListener("load", () => this.themeFrame());
    }

    async refresh() {
        clearTimeout(this.timer);
        this.timelineRequest.abort();
        const { signal } = this.timelineRequest = new AbortController();
        const length = Number(this.spanChoice.value) * MINUTE_MS;
        const state = byId("state", HTMLElement);
        try {
            // The span is named by its length, because the host's clock may differ from this one.
            const since = `${length / 1000}s`;
            const answer = JSON.parse(await ask("v1/timeline", { since }, signal));
            this.windows = answer.windows;
            document.title = `${answer.host} · smolder`;
            byId("host", HTMLElement).textContent = answer.host;
            state.textContent = this.windows.length ? "CPU by service" : "No samples in this span.";
            if (answer.left_out_cpus)
                state.textContent += ` (isolated CPUs left out: ${answer.left_out_cpus})`;
            const ends = this.windows.map((each) => each.start_ms + each.duration_ms);
            const until = ends.reduce((a, b) => Math.max(a, b), 0) || Date.now();
            this.show({ since: until - length, until });
        } catch (error) {
            if (signal.aborted)
                return;
            state.textContent = messageOf(error);
        }
        // A hidden tab gets no animation frames, so a forgotten one asks the host for nothing.
        this.timer = setTimeout(() => requestAnimationFrame(() => this.refresh()),
            length * REFRESH_SHARE);
    }

    /** @param {Span} span */
    show(span) {
        const usage = new Usage(this.windows, this.service);
        this.chart.show(usage, span);

        const legend = byId("services", HTMLElement);
        const focused = [...legend.children].findIndex((button) => button.matches(":focus"));
        const buttons = usage.services.map(([name, cores]) => this.serviceButton(name,
            swatch(this.chart.colourOf(name)), name, element("span", "muted", cores.toFixed(2))));
        legend.replaceChildren(this.serviceButton(null, "All services"), ...buttons);
        const again = legend.children[focused];
        if (again instanceof HTMLElement)
            again.focus();
    }

    /** @param {string | null} service @param {...(string | Node)} content */
    serviceButton(service, ...content) {
        const button = element("button", "", ...content);
        button.setAttribute("aria-pressed", String(service === this.service));
        button.addEventListener("click", () => {
            this.service = service === this.service ? null : service;
            this.show(this.chart.span);
            if (this.chart.selection)
                this.openFlameGraph();
        });
        return button;
    }

    /** @param {PointerEvent} event */
    hover(event) {
        const { chart } = this;
        const time = chart.timeAt(event);
        const step = chart.usage.stepAt(time);
        hideTooltip();
        if (this.dragStart !== null) {
            this.select(this.dragStart, time);
        } else if (step) {
            /** @type {Fact[]} */
            const facts = chart.usage.bands.map((name, band) => [
                element("span", "", swatch(chart.colourOf(name)), name || "Other services"),
                step.cores[band] ? step.cores[band].toFixed(2) : ""]);
            showTooltip(`${clockTime(step.since)} · ${sum(step.cores).toFixed(2)} cores`, facts,
                event.clientX, event.clientY);
        }
    }

    /** @param {number} anchor @param {number} end */
    select(anchor, end) {
        const { chart } = this;
        this.keys = { anchor, end };
        chart.selection =
            chart.usage.snap({ since: Math.min(anchor, end), until: Math.max(anchor, end) });
        chart.draw();
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const { steps } = this.chart.usage;
        const move = new Map([["ArrowLeft", -1], ["ArrowRight", 1]]).get(event.key);
        if (event.key === "Enter")
            this.openFlameGraph();
        if (!move || !isPageKey(event) || steps.length === 0)
            return;
        const from = steps.findIndex((step) => step.until > this.keys.end);
        const index = this.chart.selection && from >= 0 ? from + move : Infinity;
        const { since } = steps[clamp(index, 0, steps.length - 1)];
        this.select(event.shiftKey && this.chart.selection ? this.keys.anchor : since, since);
        event.preventDefault();
    }

    async openFlameGraph() {
        const { selection } = this.chart;
        this.flameRequest.abort();
        const { signal } = this.flameRequest = new AbortController();
        if (!selection) {
            this.tell("No samples there. Drag across the coloured part of the timeline.");
            return;
        }
        this.tell("Loading…");
        // Ends are cut to milliseconds; step inside them, so as not to touch the windows beside.
        const query = {
            since: new Date(selection.since + 2).toISOString(),
            until: new Date(selection.until - 2).toISOString(),
            format: "html",
            ...(this.service === null ? {} : { service: this.service }),
        };
        try {
            this.frame.srcdoc = await ask("v1/profile", query, signal);
            this.tell("");
        } catch (error) {
            if (!signal.aborted)
                this.tell(messageOf(error));
        }
    }

    /**
     * Shows a message in place of the flame graph, or with "" the graph.
     * @param {string} text
     */
    tell(text) {
        const notice = byId("notice", HTMLElement);
        notice.textContent = text;
        notice.hidden = !text;
        this.frame.hidden = Boolean(text);
    }

    themeFrame() {
        const inner = this.frame.contentDocument;
        if (inner && inner.documentElement)
            inner.documentElement.dataset.theme = document.documentElement.dataset.theme;
    }
}

const timelinePage = new TimelinePage();
