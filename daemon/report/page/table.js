// The table of functions. It holds only the first rows of its order, which keeps it quick.
"use strict";

const TABLE_ROWS = 200;

/** @typedef {{title: string, key: (fn: Fn) => number, cell: (fn: Fn) => HTMLElement}} Column */

class FunctionTable {
    /**
     * @param {Model} model
     * @param {(fn: Fn) => void} pick called when a function's name is pressed
     */
    constructor(model, pick) {
        this.model = model;
        this.pick = pick;
        this.table = byId("table", HTMLTableElement);
        this.columns = [this.shareColumn("Self", "self"), this.shareColumn("Total", "total")];
        if (model.page.before)
            this.columns.unshift(this.growthColumn());
        this.order = this.columns[0];
        this.descending = true;
        /** @type {Fn[] | null} */
        this.sorted = null;
    }

    /**
     * @param {string} title
     * @param {"self" | "total"} field
     * @returns {Column}
     */
    shareColumn(title, field) {
        const { model } = this;
        /** @param {Fn} fn */
        const cell = (fn) => {
            const share = formatShare(fn[field].after, model.whole.after);
            const made = element("td", "bar", share);
            made.style.setProperty("--share", share);
            made.title = describeValue(model, fn[field], "after");
            return made;
        };
        return { title, key: (fn) => fn[field].after, cell };
    }

    /** @returns {Column} */
    growthColumn() {
        const { model } = this;
        return {
            title: "Self change",
            key: (fn) => fn.self.growth,
            cell: (fn) => element("td", model.isNoise(fn.self, fn) ? "muted" : "",
                formatGrowth(model, fn.self)),
        };
    }

    /** @param {Palette} palette @param {boolean[] | null} marked */
    render(palette, marked) {
        const { key } = this.order;
        const sign = this.descending ? -1 : 1;
        this.sorted = this.sorted || this.model.functions
            .filter((fn) => fn.kind !== "scope" && fn.total.width > 0)
            .sort((a, b) => sign * (key(a) - key(b)) || b.total.width - a.total.width);
        const listed = marked ? this.sorted.filter((fn) => marked[fn.id]) : this.sorted;

        const headings = this.columns.map((column) => this.heading(column, () => {
            this.render(palette, marked);
            this.table.querySelectorAll("button")[this.columns.indexOf(column)].focus();
        }));
        const rest = listed.length - TABLE_ROWS;
        const caption = rest > 0 ? `${GROUPED.format(rest)} more; search to find them` : "";
        const rows = listed.slice(0, TABLE_ROWS).map((fn) => this.row(fn, palette));
        this.table.replaceChildren(
            element("caption", "muted", caption),
            element("thead", "", element("tr", "", ...headings, element("th", "name", "Function"))),
            element("tbody", "", ...rows));
    }

    /** @param {Column} column @param {() => void} reordered */
    heading(column, reordered) {
        const button = element("button", "", column.title);
        button.addEventListener("click", () => {
            this.descending = column !== this.order || !this.descending;
            this.order = column;
            this.sorted = null;
            reordered();
        });
        const made = element("th", column.title.includes(" ") ? "wide" : "", button);
        if (column === this.order)
            made.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
        return made;
    }

    /** @param {Fn} fn @param {Palette} palette */
    row(fn, palette) {
        const button = element("button", "", swatch(palette.fill(fn, fn.self)), fn.name);
        button.title = fn.name;
        button.addEventListener("click", () => this.pick(fn));
        return element("tr", "", ...this.columns.map((column) => column.cell(fn)),
            element("td", "name", button));
    }
}
