// The services under the chart: each one's colour and mean, and a button to see it alone.
"use strict";

class ServiceLegend {
    /** @param {Chart} chart @param {(service: string | null) => void} choose */
    constructor(chart, choose) {
        this.chart = chart;
        this.choose = choose;
        this.list = byId("services", HTMLElement);
        /** @type {Map<string | null, HTMLElement>} Kept, so that a refresh loses no click. */
        this.buttons = new Map();
    }

    /** @param {TimeRange | null} range what the means are of, if not of the whole chart */
    show(range) {
        const { series } = this.chart;
        const inRange = range ? series.within(range) : [];
        const means = new Map(inRange.length ? TimelineSeries.means(inRange) : series.services);
        const names = series.services.map(([name]) => name);
        if (series.only !== null && !names.includes(series.only))
            names.unshift(series.only);

        /** @param {string | null} name */
        const meanOf = (name) => (name === null ? addUp(means.values()) : means.get(name) || 0);
        this.buttons =
            new Map([null, ...names].map((name) => [name, this.button(name, meanOf(name))]));
        const buttons = names.length ? [...this.buttons.values()] : [];
        const { children } = this.list;
        if (buttons.length === children.length && buttons.every((each, i) => each === children[i]))
            return;
        const focused = buttons.find((each) => each === document.activeElement);
        this.list.replaceChildren(...buttons);
        if (focused)
            focused.focus({ preventScroll: true });
    }

    /** @param {string | null} service null for all @param {number} mean */
    button(service, mean) {
        const button = this.buttons.get(service) || this.newButton(service);
        const [colour, , figure] = /** @type {HTMLElement[]} */ ([...button.children]);
        colour.style.background = service === null ? "" : this.chart.colourOf(service);
        figure.textContent = formatRate(mean);
        button.setAttribute("aria-pressed", String(service === this.chart.series.only));
        return button;
    }

    /** @param {string | null} service */
    newButton(service) {
        const name = service === null ? "All services" : service;
        const button = element("button", "",
            swatch(""), element("span", "name", name), element("span", "muted"));
        button.children[0].toggleAttribute("hidden", service === null);
        button.title = name;
        button.addEventListener("click",
            () => this.choose(service === this.chart.series.only ? null : service));
        return button;
    }
}
