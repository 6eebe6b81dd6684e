// The flame graph page: joins the controls, the pointer and the keys to the graph and the table.
"use strict";

class FlamePage {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.trees = [new BoxTree(model, false), new BoxTree(model, true)];
        this.graph = new Graph(this.trees[0], new Palette(model));
        this.table = new FunctionTable(model, (fn) => this.pick(fn));
        this.search = byId("search", HTMLInputElement);
        this.aside = byId("functions", HTMLElement);
        this.help = byId("help", HTMLDialogElement);
        /** @type {Fn | null} The function picked in the table. */
        this.picked = null;
        /** @type {boolean[] | null} What the search box matches. */
        this.found = null;

        this.listen();
        this.setReversed(model.page.reversed);
        this.showTable(false);
        this.repaint();
    }

    listen() {
        const { graph } = this;
        /** @type {Record<string, () => void>} */
        const buttons = {
            reverse: () => this.setReversed(graph.tree.reversed === this.model.page.reversed),
            reset: () => this.zoom(graph.tree.root),
            list: () => this.showTable(this.aside.hidden),
            keys: () => this.help.showModal(),
        };
        for (const [id, action] of Object.entries(buttons))
            byId(id, HTMLElement).addEventListener("click", action);

        this.search.addEventListener("input", () => this.find());
        graph.canvas.addEventListener("pointermove", (event) =>
            this.point(graph.boxAt(event), { x: event.clientX, y: event.clientY }));
        graph.canvas.addEventListener("pointerleave", () => this.point(undefined));
        graph.pane.addEventListener("wheel", () => this.point(undefined), { passive: true });
        graph.canvas.addEventListener("click", (event) => this.zoom(graph.boxAt(event)));
        document.addEventListener("keydown", (event) => {
            if (!this.help.open && this.press(event))
                event.preventDefault();
        });
    }

    /** @param {KeyboardEvent} event @returns {boolean} whether the key did something */
    press(event) {
        const { key } = event;
        // The browser's own search cannot see into a canvas.
        const isFind = key === "f" && (event.ctrlKey || event.metaKey);
        if (key === "Escape") {
            this.back();
        } else if (key === "Enter" && event.target === this.search) {
            this.graph.pane.focus();
        } else if (key === "/" && isPageKey(event) || isFind) {
            this.search.focus();
            this.search.select();
        } else {
            return isPageKey(event) && (FlamePage.pressButton(key) || this.walk(event));
        }
        return true;
    }

    /** @param {string} key */
    static pressButton(key) {
        const button = [...document.querySelectorAll("button")]
            .find((candidate) => candidate.getAttribute("aria-keyshortcuts") === key);
        if (button)
            button.click();
        return Boolean(button);
    }

    /**
     * Moves through the boxes with the arrows.
     * @param {KeyboardEvent} event
     */
    walk({ key, target }) {
        const { graph } = this;
        const box = graph.current || graph.zoomed;
        if (target instanceof Node && this.aside.contains(target))
            return false;
        if (key === "Enter" && !(target instanceof HTMLButtonElement)) {
            this.zoom(box);
            return true;
        }
        const move = new Map([
            ["ArrowUp", () => box.parent || box],
            ["ArrowDown", () => (box.depth < graph.zoomed.depth ?
                graph.tree.childAt(box, graph.zoomed.left) : graph.tree.widestChild(box))],
            ["ArrowLeft", () => graph.tree.sibling(box, -1)],
            ["ArrowRight", () => graph.tree.sibling(box, 1)],
        ]).get(key);
        if (!move)
            return false;

        const next = move() || box;
        if (next.depth === box.depth && next !== box && next.depth <= graph.zoomed.depth)
            this.zoom(next);
        graph.pane.focus();
        this.point(next, graph.reveal(next));
        return true;
    }

    /** Undoes the search if there is one, and otherwise the zoom. */
    back() {
        if (this.graph.marked) {
            this.search.value = "";
            this.find();
        } else {
            this.zoom(this.graph.tree.root);
        }
        this.graph.pane.focus();
    }

    /** @param {Box | undefined} box */
    zoom(box) {
        if (!box)
            return;
        this.graph.zoom(box);
        byId("reset", HTMLButtonElement).disabled = !box.parent;
        byId("zoomed", HTMLElement).textContent =
            `${box.fn.name}: ${describeValue(this.model, box.total, "after")}`;
        hideTooltip();
    }

    /** @param {boolean} reversed */
    setReversed(reversed) {
        const { graph } = this;
        graph.show(this.trees[Number(reversed !== this.model.page.reversed)]);
        this.zoom(graph.tree.root);
        byId("reverse", HTMLElement).setAttribute("aria-pressed", String(reversed));
    }

    /** @param {boolean} shown */
    showTable(shown) {
        this.aside.hidden = !shown;
        byId("list", HTMLElement).setAttribute("aria-pressed", String(shown));
        this.renderTable();
    }

    renderTable() {
        if (!this.aside.hidden)
            this.table.render(this.graph.palette, this.found);
    }

    find() {
        const text = this.search.value.trim();
        this.found = text ? this.model.search(text) : null;
        this.picked = null;
        this.mark(this.found);
        this.renderTable();
    }

    /** @param {Fn} fn */
    pick(fn) {
        this.picked = fn === this.picked ? null : fn;
        this.mark(this.picked ? this.model.functions.map((other) => other === fn) : this.found);
    }

    /** @param {boolean[] | null} marked */
    mark(marked) {
        const { model } = this;
        this.graph.marked = marked;
        this.graph.invalidate();
        let text = "";
        if (marked) {
            const sum = model.matched(marked);
            const isExact = !model.page.uncut || model.functions.some((fn) => fn.total === sum);
            const share = (isExact ? "" : "at least ") + describeValue(model, sum, "after");
            const what = this.picked ? this.picked.name : "Matched";
            text = marked.includes(true) ? `${what}: ${share}` : "No match";
        }
        byId("matched", HTMLElement).textContent = text;
    }

    /** @param {Box | undefined} box @param {{x: number, y: number}} at */
    point(box, at = { x: 0, y: 0 }) {
        const { graph } = this;
        if (box !== graph.current)
            graph.invalidate();
        graph.current = box;
        graph.canvas.style.cursor = box ? "pointer" : "";
        if (box)
            showTooltip(box.fn.name, [...this.values(box), ...this.origin(box)], at.x, at.y);
        else
            hideTooltip();
    }

    /** @param {Box} box @returns {Fact[]} */
    values({ total, node, fn }) {
        const { model } = this;
        if (model.page.before) {
            const isNoise = total.growth && model.isNoise(total, fn);
            const noise = isNoise ? ", within sampling noise" : "";
            return [["Before", describeValue(model, total, "before")],
                ["After", describeValue(model, total, "after")],
                ["Change", formatGrowth(model, total) + noise]];
        }
        const hasSelf = !this.graph.tree.reversed && !model.page.reversed;
        return [["Total", describeValue(model, total, "after")],
            ["Self", hasSelf ? describeValue(model, model.self[node], "after") : ""]];
    }

    /** @param {Box} box @returns {Fact[]} */
    origin({ fn, node }) {
        const inlined = this.model.page.inlined[node] ? ", inlined" : "";
        return [["Source", this.model.source(node)],
            ["Kind", node ? KINDS[fn.kind].label + inlined : ""]];
    }

    repaint() {
        this.graph.palette = new Palette(this.model);
        this.graph.invalidate();
        this.renderTable();
        byId("legend", HTMLElement).replaceChildren(...this.graph.palette.legend()
            .map(([colour, label]) => element("span", "", swatch(colour), label)));
    }
}

function startFlamePage() {
    const model = new Model(JSON.parse(byId("profile", HTMLScriptElement).text));
    const { title, facts, notes } = model.page;
    const isDiff = Boolean(model.page.before);
    document.title = `${title} · smolder`;
    byId("title", HTMLElement).textContent = title;
    byId("summary", HTMLElement).textContent = isDiff ? "what changed" : facts.join(" · ");
    const lines = isDiff ? [...facts, ...notes] : notes;
    byId("notes", HTMLElement).append(...lines.map((note) => element("li", "", note)));
    // Inside the timeline page, which has the name and the theme's switch.
    document.body.classList.toggle("framed", window.parent !== window);
    byId("empty", HTMLElement).hidden = model.whole.width > 0;
    byId("graph", HTMLElement).hidden = model.whole.width === 0;

    followTheme(() => page.repaint());
    const page = new FlamePage(model);
    return page;
}

const flamePage = startFlamePage();
