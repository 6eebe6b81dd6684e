// Draws cores by service over time as stacked steps. Time without a window stays empty.
"use strict";

const MARGIN = { left: 44, right: 4, top: 18, bottom: 22 };
const SERVICE_COLOURS =
    ["#f08a3c", "#4c9fd8", "#59b583", "#a888dd", "#e3bd45", "#e0708f", "#4fbcbc", "#a3b356"];
const REST_COLOUR = "#9a928a";
const MINUTE_MS = 60000;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];

/** @param {number} time */
function clockTime(time, seconds = true) {
    return new Date(time).toTimeString().slice(0, seconds ? 8 : 5);
}

class Chart {
    constructor() {
        this.pane = byId("chart", HTMLElement);
        this.canvas = byId("plot", HTMLCanvasElement);
        this.usage = new Usage([], null);
        /** @type {Span} */
        this.span = { since: 0, until: 1 };
        /** @type {Span | null} */
        this.selection = null;
        /** @type {Map<string | null, string>} */
        this.colours = new Map();
        new ResizeObserver(() => this.draw()).observe(this.pane);
    }

    /** @param {Usage} usage @param {Span} span */
    show(usage, span) {
        this.usage = usage;
        this.span = span;
        // A service keeps its colour while it is among the busiest, however their order changes.
        const busiest = usage.services.slice(0, COLOURED_SERVICES).map(([name]) => name);
        const kept = [...this.colours].filter(([name]) => busiest.some((other) => other === name));
        const free = SERVICE_COLOURS.filter((colour) => kept.every(([, used]) => used !== colour));
        this.colours = new Map(kept);
        busiest.filter((name) => !this.colours.has(name))
            .forEach((name, index) => this.colours.set(name, free[index]));
        this.draw();
    }

    /** @param {string | null} service */
    colourOf(service) {
        return this.colours.get(service) || REST_COLOUR;
    }

    get plotWidth() {
        return this.pane.clientWidth - MARGIN.left - MARGIN.right;
    }

    /** @param {number} time */
    xOf(time) {
        const { since, until } = this.span;
        const share = clamp((time - since) / (until - since), 0, 1);
        return Math.round(MARGIN.left + this.plotWidth * share);
    }

    /** @param {MouseEvent} event */
    timeAt(event) {
        const { since, until } = this.span;
        const x = event.clientX - this.canvas.getBoundingClientRect().left - MARGIN.left;
        return since + (until - since) * clamp(x / this.plotWidth, 0, 1);
    }

    draw() {
        const context = blankCanvas(this.canvas, this.pane.clientWidth, this.pane.clientHeight);
        context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
        const floor = this.pane.clientHeight - MARGIN.bottom;
        const ticks = Chart.coreTicks(this.usage.peak);
        /** @param {number} cores */
        const yOf = (cores) => floor - (floor - MARGIN.top) * cores / ticks[ticks.length - 1];

        this.drawCoreAxis(context, ticks, yOf);
        this.drawTimeAxis(context, floor);
        this.drawBands(context, yOf);
        this.drawSelection(context, floor);
    }

    /**
     * Round numbers from 0 to the first that is not under the peak.
     * @param {number} peak
     */
    static coreTicks(peak) {
        const top = Math.max(peak, 0.01);
        const power = 10 ** Math.floor(Math.log10(top / 4));
        const step = power * ([1, 2, 5].find((factor) => 4 * factor * power >= top) || 10);
        return Array.from({ length: Math.ceil(top / step) + 1 },
            (_, index) => Number((index * step).toPrecision(3)));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number[]} ticks
     * @param {(cores: number) => number} yOf
     */
    drawCoreAxis(context, ticks, yOf) {
        context.fillStyle = themeValue("--rule");
        for (const cores of ticks)
            context.fillRect(MARGIN.left, Math.round(yOf(cores)), this.plotWidth, 1);
        context.fillStyle = themeValue("--muted");
        context.textAlign = "right";
        context.fillText("cores", MARGIN.left - 8, 9);
        for (const cores of ticks)
            context.fillText(String(cores), MARGIN.left - 8, yOf(cores) + 4);
    }

    /** @param {CanvasRenderingContext2D} context @param {number} floor */
    drawTimeAxis(context, floor) {
        const { since, until } = this.span;
        const least = (until - since) / MINUTE_MS * 90 / this.plotWidth;
        const step = MINUTE_MS * (TICK_MINUTES.find((minutes) => minutes >= least) || 1440);
        const zone = new Date(until).getTimezoneOffset() * MINUTE_MS;
        context.fillStyle = themeValue("--muted");
        context.textAlign = "center";
        const lastLabel = this.pane.clientWidth - 18;
        const first = Math.ceil((since - zone) / step) * step + zone;
        for (let time = first; time <= until; time += step) {
            const x = this.xOf(time);
            context.fillRect(x, floor, 1, 4);
            context.fillText(clockTime(time, false), Math.min(x, lastLabel), floor + 17);
        }
    }

    /**
     * Each step is at least a pixel wide, so that a short spike shows in a long span.
     * @param {CanvasRenderingContext2D} context
     * @param {(cores: number) => number} yOf
     */
    drawBands(context, yOf) {
        const { bands, steps } = this.usage;
        for (let band = bands.length - 1; band >= 0; band--) {
            context.fillStyle = this.colourOf(bands[band]);
            for (const step of steps) {
                const [left, right] = [this.xOf(step.since), this.xOf(step.until)];
                const top = yOf(sum(step.cores.slice(0, band + 1)));
                context.fillRect(left, top, Math.max(1, right - left), yOf(0) - top);
            }
        }
    }

    /** @param {CanvasRenderingContext2D} context @param {number} floor */
    drawSelection(context, floor) {
        if (!this.selection)
            return;
        const { since, until } = this.selection;
        const [left, right] = [this.xOf(since), this.xOf(until)];
        const height = floor - MARGIN.top;
        context.fillStyle = `${themeValue("--paper")}90`;
        context.fillRect(MARGIN.left, MARGIN.top, left - MARGIN.left, height);
        context.fillRect(right, MARGIN.top, MARGIN.left + this.plotWidth - right, height);
        context.fillStyle = themeValue("--ink");
        context.fillRect(left - 1, MARGIN.top, 1, height);
        context.fillRect(right, MARGIN.top, 1, height);
        context.textAlign = "center";
        context.fillText(`${clockTime(since)} – ${clockTime(until)}`,
            clamp((left + right) / 2, MARGIN.left + 60, this.pane.clientWidth - 60), 12);
    }
}
