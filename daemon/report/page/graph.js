// Draws the boxes, root at the top. The canvas is only as large as its pane, and a frame visits
// only boxes wide enough to see, so its cost follows the window's size and not the profile's.
"use strict";

const ROW = 20;
/** Narrower boxes join their neighbours in one grey run, and their children are not drawn. */
const MIN_BOX = 1.5;
const LABEL_PADDING = 4;
const ZOOM_MS = 180;

class Graph {
    /**
     * @param {BoxTree} tree
     * @param {Palette} palette
     */
    constructor(tree, palette) {
        this.pane = byId("graph", HTMLElement);
        this.extent = byId("extent", HTMLElement);
        this.canvas = byId("canvas", HTMLCanvasElement);
        this.tree = tree;
        this.palette = palette;
        this.zoomed = tree.root;
        /** The part of the root's width that is in view; it trails `zoomed` during a zoom. */
        this.view = this.origin = { left: 0, width: tree.root.total.width };
        this.zoomStart = -Infinity;
        /** @type {Box | undefined} The box under the pointer, or the one that the keys are on. */
        this.current = undefined;
        /** @type {boolean[] | null} By function, during a search. */
        this.marked = null;
        this.frameRequested = false;
        this.characterWidth = 1;

        this.pane.addEventListener("scroll", () => this.invalidate());
        new ResizeObserver(() => this.invalidate()).observe(this.pane);
    }

    /** @param {BoxTree} tree */
    show(tree) {
        this.tree = tree;
        this.current = undefined;
        this.pane.scrollTop = 0;
        this.zoom(tree.root);
        this.zoomStart = -Infinity;
    }

    /** @param {Box} box */
    zoom(box) {
        this.origin = this.view;
        this.zoomed = box;
        const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
        this.zoomStart = still ? -Infinity : performance.now();
        this.invalidate();
    }

    invalidate() {
        if (this.frameRequested)
            return;
        this.frameRequested = true;
        requestAnimationFrame(() => {
            this.frameRequested = false;
            this.advanceZoom();
            this.draw();
        });
    }

    advanceZoom() {
        const progress = Math.min(1, (performance.now() - this.zoomStart) / ZOOM_MS);
        const remaining = (1 - progress) ** 3;
        /** @param {number} from @param {number} to */
        const between = (from, to) => to + (from - to) * remaining;
        this.view = {
            left: between(this.origin.left, this.zoomed.left),
            width: between(this.origin.width, this.zoomed.total.width),
        };
        if (progress < 1)
            this.invalidate();
    }

    draw() {
        const { clientWidth: width, clientHeight: height, scrollTop } = this.pane;
        const context = blankCanvas(this.canvas, width, height);
        context.translate(0, -scrollTop);
        context.font = this.palette.font;
        context.textBaseline = "middle";
        this.characterWidth = context.measureText("m").width;

        const scale = width / this.view.width;
        // Looking a pane ahead keeps the scroll bar moving without unfolding the whole depth.
        const lastRow = (scrollTop + 2 * height) / ROW;
        let rows = 0;
        const pending = [this.tree.root];
        for (let box = pending.pop(); box; box = pending.pop()) {
            rows = Math.max(rows, box.depth + 2);
            if ((box.depth + 1) * ROW > scrollTop && box.depth * ROW < scrollTop + height)
                this.drawBox(context, box, width);
            if (box.depth < lastRow)
                this.sortOutChildren(context, box, scale, pending);
        }
        this.extent.style.height = `${rows * ROW}px`;
        this.drawOutline(context, width);
    }

    /**
     * Queues the children that can be seen, and draws the runs of those too narrow.
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} scale pixels for a unit of width
     * @param {Box[]} pending
     */
    sortOutChildren(context, box, scale, pending) {
        const { left, width } = this.view;
        let runLeft = 0;
        let runWidth = 0;
        let runMarked = false;
        const endRun = () => {
            if (runWidth >= 0.5) {
                context.fillStyle = runMarked ? this.palette.muted : this.palette.rule;
                context.fillRect(runLeft, (box.depth + 1) * ROW, runWidth, ROW - 1);
            }
            runWidth = 0;
            runMarked = false;
        };

        for (const child of this.tree.children(box)) {
            if (child.left >= left + width)
                break;
            if (child.left + child.total.width <= left)
                continue;
            if (child.total.width * scale >= MIN_BOX) {
                endRun();
                pending.push(child);
                continue;
            }
            if (runWidth === 0)
                runLeft = (child.left - left) * scale;
            runWidth += child.total.width * scale;
            runMarked = runMarked || Boolean(this.marked && this.marked[child.fn.id]);
        }
        endRun();
    }

    /**
     * The box's place on the canvas, cut to the view, with its edges on whole device pixels.
     * @param {Box} box
     * @param {number} canvasWidth
     */
    place(box, canvasWidth) {
        /** @param {number} position */
        const pixel = (position) => Math.round(devicePixelRatio * canvasWidth *
            clamp((position - this.view.left) / this.view.width, 0, 1)) / devicePixelRatio;
        const x = pixel(box.left);
        const width = pixel(box.left + box.total.width) - x;
        return { x, y: box.depth * ROW, width: width > 2 ? width - 1 : width };
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} canvasWidth
     */
    drawBox(context, box, canvasWidth) {
        const { x, y, width } = this.place(box, canvasWidth);
        const faded = this.marked ? !this.marked[box.fn.id] : box.depth < this.zoomed.depth;
        context.globalAlpha = faded ? 0.2 : 1;
        const inlined = Boolean(this.tree.model.page.inlined[box.node]);
        context.fillStyle = this.palette.fill(box.fn, box.total, inlined);
        if (width < 12) {
            context.fillRect(x, y, width, ROW - 1);
        } else {
            context.beginPath();
            context.roundRect(x, y, width, ROW - 1, 2.5);
            context.fill();
        }
        context.globalAlpha = 1;

        const room = Math.floor((width - 2 * LABEL_PADDING) / this.characterWidth);
        if (room < 3)
            return;
        const { name } = box.fn;
        context.fillStyle = faded ? this.palette.muted : this.palette.label;
        // The last argument squeezes a label whose characters are wider than the font's own.
        context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name,
            x + LABEL_PADDING, y + ROW / 2, width - LABEL_PADDING);
    }

    /** @param {CanvasRenderingContext2D} context @param {number} canvasWidth */
    drawOutline(context, canvasWidth) {
        if (!this.current)
            return;
        const { x, y, width } = this.place(this.current, canvasWidth);
        context.strokeStyle = this.palette.ink;
        context.lineWidth = 1.5;
        context.strokeRect(x + 0.75, y + 0.75, Math.max(0, width - 1.5), ROW - 2.5);
    }

    /** @param {MouseEvent} event */
    boxAt(event) {
        const bounds = this.canvas.getBoundingClientRect();
        const depth = Math.floor((event.clientY - bounds.top + this.pane.scrollTop) / ROW);
        const across = (event.clientX - bounds.left) / bounds.width;
        const position = this.view.left + this.view.width * across;
        /** @type {Box | undefined} */
        let box = this.tree.root;
        while (box && box.depth < depth) {
            if (box.total.width / this.view.width * bounds.width < MIN_BOX)
                return undefined;
            box = this.tree.childAt(box, position);
        }
        return box;
    }

    /**
     * Scrolls to the box, and returns a point of the window on it.
     * @param {Box} box
     */
    reveal(box) {
        const { pane } = this;
        const { x, y } = this.place(box, pane.clientWidth);
        this.extent.style.height = `${Math.max(this.extent.offsetHeight, y + ROW)}px`;
        pane.scrollTop = clamp(pane.scrollTop, y + ROW - pane.clientHeight, y);
        const bounds = pane.getBoundingClientRect();
        return { x: bounds.left + x, y: bounds.top + y + ROW / 2 - pane.scrollTop };
    }
}
