// Turns the buttons, the pointer, fingers and the keys into the flame graph page's actions.
"use strict";

class FlameControls {
    /** @param {FlamePage} page */
    constructor(page) {
        this.page = page;
        this.help = byId("help", HTMLDialogElement);
        this.isTouch = false;

        /** @type {Record<string, () => void>} */
        const buttons = {
            reverse: () => page.reverse(),
            reset: () => page.zoom(page.graph.tree.root),
            list: () => page.choose({ table: !page.choices.table }),
            // followTheme() has switched it by now.
            theme: () => page.choose({ theme: isDark() ? "dark" : "light" }),
            keys: () => this.help.showModal(),
        };
        for (const [id, action] of Object.entries(buttons))
            byId(id, HTMLElement).addEventListener("click", action);
        page.search.addEventListener("input", () =>
            page.choose({ search: page.search.value, picked: "" }, "typing"));
        document.addEventListener("keydown", (event) => {
            if (!this.help.open && !event.isComposing && this.press(event))
                event.preventDefault();
        });
        this.listenToPointer();
    }

    listenToPointer() {
        const { page } = this;
        const { graph } = page;
        document.addEventListener("pointerdown", (event) => {
            this.isTouch = event.pointerType === "touch";
            if (event.target !== graph.canvas)
                page.point(undefined);
        });
        graph.canvas.addEventListener("pointermove", (event) => {
            if (event.pointerType !== "touch")
                page.point(graph.boxAt(event), event);
        });
        graph.canvas.addEventListener("pointerleave", (event) => {
            if (event.pointerType !== "touch")
                page.point(undefined);
        });
        // The browser cancels a finger's events when it starts to scroll.
        for (const type of ["wheel", "pointercancel"])
            graph.pane.addEventListener(type, () => page.point(undefined), { passive: true });
        graph.canvas.addEventListener("click", (event) => {
            const box = graph.boxAt(event);
            // A finger cannot hover, so its first tap does that.
            if (this.isTouch && box !== graph.current)
                page.point(box, event, "Tap again");
            else if (box)
                page.zoom(box);
        });
    }

    /** @param {KeyboardEvent} event @returns {boolean} whether the key did something */
    press(event) {
        const { page } = this;
        const { key } = event;
        const isInSearch = event.target === page.search;
        // The browser's own search cannot see into a canvas.
        const isFind = key === "f" && (event.ctrlKey || event.metaKey);
        if (key === "Escape") {
            page.undo();
        } else if (key === "Enter" && isInSearch || /^n$/i.test(key) && isPageKey(event)) {
            page.visitMatch(event.shiftKey);
        } else if (key === "ArrowDown" && isInSearch) {
            page.graph.pane.focus();
        } else if (key === "/" && isPageKey(event) || isFind) {
            page.search.focus();
            page.search.select();
        } else {
            return isPageKey(event) && (FlameControls.pressButton(key) || this.walk(event));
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
        const { page } = this;
        const { graph } = page;
        const box = graph.current || graph.zoomed;
        if (target instanceof Node && page.aside.contains(target))
            return false;
        if (key === "Enter" && !(target instanceof HTMLButtonElement)) {
            page.zoom(box);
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
            page.zoom(next);
        graph.pane.focus();
        page.point(next, graph.reveal(next));
        return true;
    }
}
