// Draws each service over time as stacked steps. Time without a window stays empty.
"use strict";

const MARGIN = { left: 48, right: 4, top: 18, bottom: 22 };
const SERVICE_COLOURS = ["#f08a3c", "#4c9fd8", "#59b583", "#a888dd", "#e3bd45", "#e0708f",
    "#4fc6cf", "#a3b356", "#c8503c", "#5468c9"];
const REST_COLOUR = "#9a928a";
const TICK_SECONDS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const PIXELS_PER_TICK = 80;
/** So that a short spike shows in a long span. */
const NARROWEST_STEP = 2;

/** @typedef {TimeRange & {label: string}} ChartMark a selected range */

class Chart {
    /** @param {HostClock} clock */
    constructor(clock) {
        this.clock = clock;
        this.pane = byId("chart", HTMLElement);
        this.canvas = byId("plot", HTMLCanvasElement);
        /** @type {TimeRange | null} */
        this.view = null;
        this.series = new TimelineSeries([], { since: 0, until: 1 }, null);
        this.unit = "";
        /** @type {ChartMark[]} In the order of time. */
        this.marks = [];
        /** @type {Map<string, string>} */
        this.colours = new Map();
        new ResizeObserver(() => this.draw()).observe(this.pane);
    }

    /** @param {TimelineSeries} series @param {string} unit */
    show(series, unit) {
        this.series = series;
        this.view = series.view;
        this.unit = unit;
        // A service keeps its colour while it has one, however their order changes.
        const kept = [...this.colours].filter(([name]) => series.coloured.includes(name));
        const free = SERVICE_COLOURS.filter((colour) => kept.every(([, used]) => used !== colour));
        this.colours = new Map(kept);
        series.coloured.filter((name) => !this.colours.has(name))
            .forEach((name, index) => this.colours.set(name, free[index]));
    }

    /** @param {string} service */
    colourOf(service) {
        return this.colours.get(service) || REST_COLOUR;
    }

    get plotWidth() {
        return this.pane.clientWidth - MARGIN.left - MARGIN.right;
    }

    get timePerPixel() {
        return this.view ? lengthOf(this.view) / this.plotWidth : 1;
    }

    /** @param {number} time */
    xOf(time) {
        const x = (time - (this.view ? this.view.since : 0)) / this.timePerPixel;
        return Math.round(MARGIN.left + clamp(x, 0, this.plotWidth));
    }

    /** @param {number} clientX */
    timeAt(clientX) {
        const x = clientX - this.canvas.getBoundingClientRect().left - MARGIN.left;
        return (this.view ? this.view.since : 0) + clamp(x, 0, this.plotWidth) * this.timePerPixel;
    }

    draw() {
        const context = blankCanvas(this.canvas, this.pane.clientWidth, this.pane.clientHeight);
        if (!this.view || this.plotWidth <= 0)
            return;
        context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
        const floor = this.pane.clientHeight - MARGIN.bottom;
        const ticks = Chart.rateTicks(this.series.peak);
        /** @param {number} rate */
        const yOf = (rate) => floor - (floor - MARGIN.top) * rate / ticks[ticks.length - 1];

        this.drawRateAxis(context, ticks, yOf);
        this.drawTimeAxis(context, this.view, floor);
        this.drawBands(context, yOf);
        this.drawMarks(context, this.view, floor);
    }

    /**
     * Round numbers from 0 to the first that is not under the peak.
     * @param {number} peak
     */
    static rateTicks(peak) {
        const top = peak ? Math.max(peak, 0.004) : 1;
        const power = 10 ** Math.floor(Math.log10(top / 4));
        const step = power * ([1, 2, 5].find((factor) => 4 * factor * power >= top) || 10);
        return Array.from({ length: Math.ceil(top / step) + 1 },
            (_, index) => Number((index * step).toPrecision(3)));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number[]} ticks
     * @param {(rate: number) => number} yOf
     */
    drawRateAxis(context, ticks, yOf) {
        context.fillStyle = themeValue("--rule");
        for (const rate of ticks)
            context.fillRect(MARGIN.left, Math.round(yOf(rate)), this.plotWidth, 1);
        context.fillStyle = themeValue("--muted");
        context.textAlign = "right";
        context.fillText(this.unit, MARGIN.left - 6, 9);
        for (const rate of ticks) {
            const text = rate < 1e4 ? `${rate}` : `${rate / 1e3}k`;
            context.fillText(text, MARGIN.left - 6, yOf(rate) + 4);
        }
    }

    /**
     * Round times of the host's clock, and their labels. Midnight shows the date.
     * @param {TimeRange} view
     * @returns {[number, string][]}
     */
    timeTicks({ since, until }) {
        const least = this.timePerPixel * PIXELS_PER_TICK;
        const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 1000 >= least) || 0) ||
            Math.ceil(least / DAY_MS) * DAY_MS;
        /** @type {[number, string][]} */
        const ticks = [];
        for (const offset of new Set([since, until].map((time) => this.clock.offsetAt(time)))) {
            const first = Math.ceil((since + offset) / step) * step - offset;
            for (let time = first; time <= until; time += step) {
                const text = this.clock.wallTime(time);
                const label = text.endsWith("00:00:00") ? text.slice(0, 10) :
                    text.slice(11, step < MINUTE_MS ? 19 : 16);
                if (this.clock.offsetAt(time) === offset)
                    ticks.push([time, label]);
            }
        }
        return ticks;
    }

    /** @param {CanvasRenderingContext2D} context @param {TimeRange} view @param {number} floor */
    drawTimeAxis(context, view, floor) {
        context.fillStyle = themeValue("--muted");
        for (const [time, label] of this.timeTicks(view)) {
            context.fillRect(this.xOf(time), floor, 1, 4);
            this.drawLabel(context, label, this.xOf(time), floor + 17);
        }
    }

    /**
     * Centred, as far as `least` and `most` allow. Returns where it ends.
     * @param {CanvasRenderingContext2D} context
     * @param {string} text
     * @param {number} x
     * @param {number} y
     */
    drawLabel(context, text, x, y, least = 0, most = this.pane.clientWidth) {
        const { width } = context.measureText(text);
        const left = clamp(x - width / 2, least, most - width);
        context.textAlign = "left";
        context.fillText(text, left, y);
        return left + width;
    }

    /**
     * From the top band down, each from the floor. Where steps share a pixel, the tallest shows.
     * @param {CanvasRenderingContext2D} context
     * @param {(rate: number) => number} yOf
     */
    drawBands(context, yOf) {
        const { only, coloured, steps } = this.series;
        const bands = only === null ? coloured : [only];
        const lastLeft = MARGIN.left + this.plotWidth - NARROWEST_STEP;
        const columns = steps.map((step) => {
            const left = Math.min(this.xOf(step.since), lastLeft);
            const width = Math.max(NARROWEST_STEP, this.xOf(step.until) - left);
            let height = 0;
            const tops = bands.map((name) => (height += step.rates.get(name) || 0));
            return { left, width, tops: [...tops, step.total] };
        });
        for (let band = bands.length; band >= 0; band--) {
            context.fillStyle = band < bands.length ? this.colourOf(bands[band]) : REST_COLOUR;
            for (const { left, width, tops } of columns) {
                const top = Math.round(yOf(tops[band]));
                context.fillRect(left, top, width, yOf(0) - top);
            }
        }
    }

    /** @param {CanvasRenderingContext2D} context @param {TimeRange} view @param {number} floor */
    drawMarks(context, view, floor) {
        const marks = this.marks.filter((mark) => overlap(mark, view));
        const height = floor - MARGIN.top;
        /** @param {number} left @param {number} right */
        const fade = (left, right) => {
            context.fillStyle = themeValue("--paper");
            context.globalAlpha = 0.5;
            context.fillRect(left, MARGIN.top, Math.max(0, right - left), height);
            context.globalAlpha = 1;
        };
        let [reached, labelled] = [MARGIN.left, MARGIN.left];
        marks.forEach((mark, index) => {
            const left = this.xOf(mark.since);
            const right = Math.max(left + NARROWEST_STEP, this.xOf(mark.until));
            fade(reached, left);
            reached = Math.max(reached, right + 2);
            context.fillStyle = themeValue("--muted");
            context.fillRect(left - 2, MARGIN.top, 1, height);
            context.fillRect(right + 1, MARGIN.top, 1, height);
            context.fillStyle = themeValue("--ink");
            const later = marks.slice(index + 1).map(({ label }) => `  ${label}`).join("");
            labelled = 6 + this.drawLabel(context, mark.label, (left + right) / 2, 12, labelled,
                this.pane.clientWidth - context.measureText(later).width);
        });
        if (marks.length)
            fade(reached, MARGIN.left + this.plotWidth);
    }
}
