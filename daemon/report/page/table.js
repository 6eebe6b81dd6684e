// The table of the functions in the zoom. It holds only the first rows of its order, which keeps it
// quick.
"use strict";

const TABLE_ROWS = 200;
/** In pixels: a name's padding, swatch and scroll bar, and each of its characters. */
const NAME_MARGINS = 44;
const NAME_CHARACTER = 7.25;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} meaning
 * @property {(fn: Fn) => number} key
 * @property {(fn: Fn) => HTMLElement} cell
 */

class FunctionTable {
    /**
     * @param {Model} model
     * @param {(fn: Fn) => void} pick called when a function's name is pressed
     */
    constructor(model, pick) {
        this.model = model;
        this.pick = pick;
        this.table = byId("table", HTMLTableElement);
        this.columns = model.page.before ? [
            this.growthColumn("Change", "total", "After less before, callees included"),
            this.sideColumn("Before", "before"),
            this.sideColumn("After", "after"),
            this.growthColumn("Self", "self", "The change in the function itself"),
        ] : [
            this.shareColumn("Self", "self", "In the function itself"),
            this.shareColumn("Total", "total", "Callees included"),
        ];
        this.order = this.columns[0];
        this.descending = true;
        /** @type {Box | null} Whose stacks `functions` are of. */
        this.box = null;
        this.whole = model.whole;
        /** @type {Fn[]} */
        this.functions = [];
    }

    /**
     * @param {string} title
     * @param {"self" | "total"} field
     * @param {string} meaning
     * @returns {Column}
     */
    shareColumn(title, field, meaning) {
        /** @param {Fn} fn */
        const cell = (fn) => {
            const share = formatShare(fn[field].after, this.whole.after);
            const made = element("td", "bar", share);
            made.style.setProperty("--share", share);
            made.title = `Of the whole profile: ${describeValue(this.model, fn[field], "after")}`;
            return made;
        };
        return { title, meaning, key: (fn) => fn[field].after, cell };
    }

    /** @param {string} title @param {"before" | "after"} side @returns {Column} */
    sideColumn(title, side) {
        /** @param {Fn} fn */
        const cell = ({ total }) => {
            const made = element("td", "", formatAmount(this.model, total[side]));
            made.title = describeValue(this.model, total, side);
            return made;
        };
        return { title, meaning: "Callees included", key: (fn) => fn.total[side], cell };
    }

    /**
     * @param {string} title
     * @param {"self" | "total"} field
     * @param {string} meaning
     * @returns {Column}
     */
    growthColumn(title, field, meaning) {
        const { model } = this;
        /** @param {Fn} fn */
        const cell = (fn) => {
            const way = fn[field].growth > 0 ? "grew" : "shrank";
            const made = element("td", model.isNoise(fn[field], fn) ? "muted" : way,
                formatGrowth(model, fn[field]));
            made.title = describeGrowth(model, fn[field], fn);
            return made;
        };
        return { title, meaning, key: (fn) => fn[field].growth, cell };
    }

    /** Among equal changes the smaller function is first: it is the one that the others call. */
    sort() {
        const { key } = this.order;
        const sign = this.descending ? -1 : 1;
        const tieSign = this.model.page.before ? 1 : -1;
        this.functions.sort((a, b) =>
            sign * (key(a) - key(b)) || tieSign * (a.total.width - b.total.width) || b.id - a.id);
    }

    /** @param {BoxTree} tree @param {Box} box */
    follow(tree, box) {
        if (box === this.box)
            return;
        const { model } = this;
        this.box = box;
        this.whole = box.total;
        this.functions = (box.parent ? model.functionsIn(tree.stacksOf(box)) : model.functions)
            .filter((fn) => fn.kind !== "scope" && fn.total.width > 0);
        this.sort();
        byId("functions", HTMLElement).scrollTop = 0;

        const values = model.page.durationNs ? "Cores" : "Values";
        const what = model.page.before ? `${values} with callees, in` : "Shares of";
        byId("extract", HTMLElement).textContent =
            `${what} ${box.parent ? `the stacks through ${box.fn.name}` : "the whole profile"}`;
    }

    /** @param {Palette} palette @param {boolean[] | null} marked @param {string} picked */
    render(palette, marked, picked) {
        const listed = marked ? this.functions.filter((fn) => marked[fn.id]) : this.functions;
        const headings = this.columns.map((column) =>
            this.heading(column, () => this.render(palette, marked, picked)));
        const rest = listed.length - TABLE_ROWS;
        const caption = rest > 0 ? `${GROUPED.format(rest)} more; search to find them` : "";

        const scroller = byId("functions", HTMLElement);
        const { scrollTop } = scroller;
        const buttons = () => [...this.table.querySelectorAll("button")];
        const focused = buttons().findIndex((button) => button === document.activeElement);
        const names = element("th", "name", "Function");
        this.table.replaceChildren(
            element("caption", "muted", caption),
            element("thead", "", element("tr", "", ...headings, names)));
        // On a phone the column has no heading, and a name has lines of its own.
        const room = names.clientWidth ? (names.clientWidth - NAME_MARGINS) / NAME_CHARACTER : 120;
        this.table.append(element("tbody", "", ...listed.slice(0, TABLE_ROWS)
            .map((fn) => this.row(fn, palette, picked, Math.floor(room)))));
        scroller.scrollTop = scrollTop;
        if (buttons()[focused])
            buttons()[focused].focus({ preventScroll: true });
    }

    /** @param {Column} column @param {() => void} reordered */
    heading(column, reordered) {
        const button = element("button", "", column.title);
        button.title = column.meaning;
        button.addEventListener("click", () => {
            this.descending = column !== this.order || !this.descending;
            this.order = column;
            this.sort();
            reordered();
        });
        const made = element("th", "", button);
        if (column === this.order)
            made.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
        return made;
    }

    /** @param {Fn} fn @param {Palette} palette @param {string} picked @param {number} room */
    row(fn, palette, picked, room) {
        const name = fullName(fn);
        const button = element("button", "", swatch(palette.fill(fn, fn.total)),
            fitName(name, room));
        button.title = name;
        button.setAttribute("aria-pressed", String(name === picked));
        button.addEventListener("click", () => this.pick(fn));
        return element("tr", "", ...this.columns.map((column) => column.cell(fn)),
            element("td", "name", button));
    }
}
