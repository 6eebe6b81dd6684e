// The flame graph page. Every action changes `choices`, which go to the address; what is shown
// follows from them alone, so a link, a reload and Back need nothing more.
"use strict";

/** Going to a match zooms until it has this share of the width. */
const MATCH_SHARE = 1 / 8;

class FlamePage {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** @type {BoxTree[]} As the profile has it; and flipped, once that has been asked for. */
        this.trees = [new BoxTree(model)];
        this.search = byId("search", HTMLInputElement);
        this.aside = byId("functions", HTMLElement);
        /** @type {GraphHost | undefined} It has the name, the address and the theme's switch. */
        this.host = Object(frameElement).graphHost;
        document.body.classList.toggle("framed", Boolean(this.host));
        this.address = new FlameAddress(model.page.reversed, this.host || PAGE_ADDRESS);
        this.choices = this.address.read();
        followTheme(() => this.repaint(), () => Boolean(this.choices.theme));
        this.graph = new Graph(this.trees[0], new Palette(model));
        this.table = new FunctionTable(model, (fn) =>
            this.choose({ picked: fullName(fn) === this.choices.picked ? "" : fullName(fn) }));
        /** @type {ReturnType<findFunctions> | null} What the search box matches. */
        this.found = null;
        /** What `found` and the graph's marks are for. */
        this.marks = { search: "", picked: "" };
        /** @type {Tour | null} */
        this.tour = null;
        this.controls = new FlameControls(this);

        addEventListener("popstate", () => this.restore());
        addEventListener("resize", () => this.renderTable());
        this.restore();
        this.graph.finishZoom();
        this.repaint();
    }

    restore() {
        const { theme, search } = this.choices = this.address.read();
        if (!this.host)
            setTheme(theme);
        this.search.value = search;
        this.point(undefined);
        this.show();
    }

    /**
     * @param {Partial<Choices>} changes
     * @param {string} gesture see FlameAddress.write
     * @param {Box} [box] the one that `changes.zoom` names, since two may look the same
     */
    choose(changes, gesture = "", box = undefined) {
        this.choices = { ...this.choices, ...changes };
        this.address.write(this.choices, gesture);
        this.show(box || (changes.zoom ? undefined : this.graph.zoomed));
    }

    /** @param {Box} [box] the one to zoom to, if it is known */
    show(box) {
        const { graph, model, choices } = this;
        const side = Number(choices.reversed !== model.page.reversed);
        const tree = this.trees[side] = this.trees[side] || new FlippedTree(model);
        const zoomed = box || tree.follow(choices.zoom);
        const isFlip = tree !== graph.tree;
        if (isFlip)
            graph.show(tree);
        if (isFlip || zoomed !== graph.zoomed) {
            graph.zoom(zoomed);
            hideTooltip();
        }
        if (isFlip)
            graph.finishZoom();
        this.mark();

        byId("reset", HTMLButtonElement).disabled = !zoomed.parent;
        byId("reverse", HTMLElement).setAttribute("aria-pressed", String(choices.reversed));
        byId("list", HTMLElement).setAttribute("aria-pressed", String(choices.table));
        showFigures("zoomed", zoomed.fn.name, `: ${summarise(model, zoomed.total, zoomed.fn)}`);
        showMatched(graph, choices.picked, this.found ? this.found.problem : "");
        this.aside.hidden = !choices.table;
        this.renderTable();
    }

    mark() {
        const { model, marks } = this;
        const { picked } = this.choices;
        const search = this.choices.search.trim();
        if (search === marks.search && picked === marks.picked)
            return;
        if (search !== marks.search)
            this.found = search ? findFunctions(model.functions, search) : null;
        this.marks = { search, picked };
        const marked = picked ?
            model.functions.map((fn) => fn.kind !== "scope" && fullName(fn) === picked) :
            this.found && this.found.marked;
        this.graph.matches = marked && new Matches(model, marked);
        this.point(undefined);
        this.graph.invalidate();
    }

    renderTable() {
        const { graph } = this;
        if (this.aside.hidden)
            return;
        this.table.follow(graph.tree, graph.zoomed);
        this.table.render(graph.palette, this.found && this.found.marked, this.choices.picked);
    }

    repaint() {
        this.graph.palette = new Palette(this.model);
        this.graph.invalidate();
        this.renderTable();
        byId("legend", HTMLElement).replaceChildren(...this.graph.palette.legend()
            .map(([colour, label]) => element("span", "", swatch(colour), label)));
    }

    /** @param {Box} box */
    zoom(box, gesture = "") {
        this.choose({ zoom: box.path().map(({ fn }) => fullName(fn)) }, gesture, box);
        hideTooltip();
    }

    /** The frames of a zoom have no place in the other tree, but its service has. */
    reverse() {
        const zoom = this.graph.zoomed.scope().path().map(({ fn }) => fn.name);
        this.choose({ reversed: !this.choices.reversed, zoom });
    }

    /** Undoes the search if there is one, else the zoom, else the timeline's selection. */
    undo() {
        this.graph.pane.focus();
        if (this.choices.search || this.choices.picked) {
            this.search.value = "";
            this.choose({ search: "", picked: "" });
        } else if (this.host && !this.graph.zoomed.parent) {
            this.host.leave();
        } else {
            this.zoom(this.graph.tree.root);
        }
    }

    /** @param {boolean} backwards */
    visitMatch(backwards) {
        const { graph } = this;
        const { tree, matches } = graph;
        if (!matches)
            return;
        if (!this.tour || this.tour.tree !== tree || this.tour.matches !== matches)
            this.tour = new Tour(tree, matches);
        const match = this.tour.step(backwards);
        if (!match)
            return;
        const around = [tree.root, ...match.path()]
            .filter((box) => match.total.width >= MATCH_SHARE * box.total.width);
        this.zoom(around.includes(graph.zoomed) ? graph.zoomed : around[0], "touring");
        graph.finishZoom();
        this.point(match, graph.reveal(match));
    }

    /**
     * @param {Box | undefined} box
     * @param {{x: number, y: number}} at
     * @param {string} zoomHint how to zoom to it, where that is not plain
     */
    point(box, at = { x: 0, y: 0 }, zoomHint = "") {
        const { graph } = this;
        if (box !== graph.current)
            graph.invalidate();
        graph.current = box;
        graph.canvas.style.cursor = box ? "pointer" : "";
        if (!box) {
            hideTooltip();
            return;
        }
        const facts = boxFacts(this.model, box, this.choices.reversed);
        showTooltip(box.fn.name, [...facts, ["Zoom", zoomHint]], at.x, at.y);
    }
}

/** @param {string} theme "light", "dark", or "" for the system's */
function setTheme(theme) {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const { dataset } = document.documentElement;
    if (dataset.theme !== (theme || system))
        dataset.theme = theme || system;
}

function startFlamePage() {
    const model = new Model(JSON.parse(byId("profile", HTMLScriptElement).text));
    showHeading(model.page);
    document.body.classList.toggle("diff", Boolean(model.page.before));
    byId("empty", HTMLElement).hidden = model.whole.width > 0;
    byId("graph", HTMLElement).hidden = model.whole.width === 0;
    return new FlamePage(model);
}

const flamePage = startFlamePage();
