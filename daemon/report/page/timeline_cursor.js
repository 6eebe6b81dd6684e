// Selects ranges of the chart and shows their values, by pointer and by key.
"use strict";

/** In pixels: how far a click may miss a spike, and move without being a drag. */
const MOUSE_REACH = 4;
const TOUCH_REACH = 12;
const TOOLTIP_SERVICES = 8;
/** Page Up and Page Down cross the chart in this many jumps. */
const JUMPS_PER_VIEW = 12;

class ChartCursor {
    /**
     * @param {Chart} chart
     * @param {() => void} moved called when the draft has changed
     * @param {(range: TimeRange | null) => void} choose given null for a place without data
     */
    constructor(chart, moved, choose) {
        this.chart = chart;
        this.moved = moved;
        this.choose = choose;
        /** @type {TimeRange | null} The range that is being selected. */
        this.draft = null;
        /** @type {{x: number, time: number, isDrag: boolean} | null} Where a button went down. */
        this.press = null;
        /** @type {{anchor: TimeRange, end: TimeRange} | null} What the keys move and extend. */
        this.keys = null;

        const { canvas, pane } = chart;
        canvas.addEventListener("pointerdown", (event) => this.pointerDown(event));
        canvas.addEventListener("pointermove", (event) => this.pointerMove(event));
        canvas.addEventListener("pointerup", (event) => this.pointerUp(event));
        canvas.addEventListener("pointercancel", () => this.drop());
        canvas.addEventListener("pointerleave", hideTooltip);
        pane.addEventListener("blur", hideTooltip);
        pane.addEventListener("keydown", (event) => {
            if (isPageKey(event) && this.takeKey(event))
                event.preventDefault();
        });
    }

    /**
     * Forgets the draft. The keys go on from `range`.
     * @param {TimeRange | null} range
     */
    rest(range) {
        this.draft = this.press = null;
        this.keys = range && { anchor: range, end: range };
        hideTooltip();
    }

    drop() {
        this.rest(null);
        this.moved();
    }

    /** @param {PointerEvent} event */
    static reachOf(event) {
        return event.pointerType === "touch" ? TOUCH_REACH : MOUSE_REACH;
    }

    /**
     * What a release here would select.
     * @param {PointerEvent} event
     */
    rangeAt(event) {
        const { chart, press } = this;
        const time = chart.timeAt(event.clientX);
        if (!press || !press.isDrag)
            return chart.series.aimedAt(time, ChartCursor.reachOf(event) * chart.timePerPixel);
        const [since, until] = [Math.min(press.time, time), Math.max(press.time, time)];
        return chart.series.snap({ since, until });
    }

    /** @param {PointerEvent} event */
    pointerDown(event) {
        if (event.button !== 0)
            return;
        this.chart.canvas.setPointerCapture(event.pointerId);
        this.press = { x: event.clientX, time: this.chart.timeAt(event.clientX), isDrag: false };
        this.pointerMove(event);
    }

    /** @param {PointerEvent} event */
    pointerMove(event) {
        const { press } = this;
        if (press && Math.abs(event.clientX - press.x) > ChartCursor.reachOf(event))
            press.isDrag = true;
        const range = this.rangeAt(event);
        this.describe(range, event.clientX, event.clientY);
        if (press) {
            this.draft = range;
            this.moved();
        }
    }

    /** @param {PointerEvent} event */
    pointerUp(event) {
        if (this.press)
            this.choose(this.rangeAt(event));
    }

    /** @param {KeyboardEvent} event @returns {boolean} whether the key did something */
    takeKey({ key, shiftKey }) {
        const { chart, keys, draft } = this;
        if (key === "Enter" && draft) {
            this.choose(draft);
            return true;
        }
        const end = this.stepAfterKey(key);
        if (!end)
            return false;
        const anchor = shiftKey && keys ? keys.anchor : end;
        this.keys = { anchor, end };
        this.draft =
            { since: Math.min(anchor.since, end.since), until: Math.max(anchor.until, end.until) };
        const box = chart.canvas.getBoundingClientRect();
        this.describe(this.draft, box.left + chart.xOf(end.until), box.bottom - MARGIN.bottom);
        this.moved();
        return true;
    }

    /**
     * A jump lands on the tallest step that it passes, so that no spike is missed.
     * @param {string} key
     * @returns {SeriesStep | undefined}
     */
    stepAfterKey(key) {
        const { series: { steps }, view } = this.chart;
        const [first, last] = [steps[0], steps[steps.length - 1]];
        if (key === "Home" || key === "End")
            return key === "Home" ? first : last;
        const isBack = key === "ArrowLeft" || key === "PageUp";
        if (!view || !isBack && key !== "ArrowRight" && key !== "PageDown")
            return undefined;
        if (!this.keys)
            return last;

        const { since, until } = this.keys.end;
        const ahead = isBack ? steps.filter((step) => step.until <= since + 1).reverse() :
            steps.filter((step) => step.since >= until - 1);
        if (ahead.length === 0)
            return isBack ? first : last;
        if (key.startsWith("Arrow"))
            return ahead[0];
        const jump = lengthOf(view) / JUMPS_PER_VIEW;
        const passed = ahead.filter((step) => Math.abs(step.since - ahead[0].since) <= jump);
        const top = TimelineSeries.tallest(passed);
        return TimelineSeries.isSpike(top, passed) ? top : passed[passed.length - 1];
    }

    /** @param {TimeRange | null} range @param {number} x @param {number} y */
    describe(range, x, y) {
        if (!range) {
            hideTooltip();
            return;
        }
        const { chart } = this;
        const rates = chart.series.ratesIn(range);
        /** @param {ServiceRate[]} some */
        const total = (some) => formatRate(addUp(some.map(([, rate]) => rate)));
        /** @type {Fact[]} */
        const facts = rates.slice(0, TOOLTIP_SERVICES).map(([name, rate]) =>
            [element("span", "", swatch(chart.colourOf(name)), name), formatRate(rate)]);
        const rest = rates.slice(TOOLTIP_SERVICES);
        if (rest.length)
            facts.push([`${rest.length} more`, total(rest)]);
        const times = [range.since, range.until].map((time) => chart.clock.timeOfDay(time));
        showTooltip(`${times.join(" – ")} · ${total(rates)} ${chart.unit}`, facts, x, y);
    }
}
