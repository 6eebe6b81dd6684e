// Draws the boxes, root at the top. The canvas is only as large as its pane, and a frame visits
// only boxes wide enough to see, so its cost follows the window's size and not the profile's.
"use strict";

/** Narrower boxes join their neighbours in one grey run, and their children are not drawn. */
const MIN_BOX = 1.5;
/** However little of a run matches, its mark is this high. */
const MIN_MARK = 3;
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
        /** @type {Matches | null} */
        this.matches = null;
        /** @type {Set<Box>} The boxes of the last frame. Their other children are in runs. */
        this.shown = new Set();
        this.row = Graph.rowHeight();
        this.frameRequested = false;
        this.characterWidth = 1;

        this.pane.addEventListener("scroll", () => this.invalidate());
        new ResizeObserver(() => this.invalidate()).observe(this.pane);
    }

    /** In pixels. The style sheet makes it larger on a phone. */
    static rowHeight() {
        return parseFloat(themeValue("--row"));
    }

    /** @param {BoxTree} tree */
    show(tree) {
        this.tree = tree;
        this.current = undefined;
        this.pane.scrollTop = 0;
        this.zoom(tree.root);
        this.finishZoom();
    }

    /** @param {Box} box */
    zoom(box) {
        this.origin = this.view;
        this.zoomed = box;
        const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
        this.zoomStart = still ? -Infinity : performance.now();
        this.invalidate();
    }

    finishZoom() {
        this.zoomStart = -Infinity;
        this.advanceZoom();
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
        const row = this.row = Graph.rowHeight();
        const { clientWidth: width, clientHeight: height, scrollTop } = this.pane;
        const context = blankCanvas(this.canvas, width, height);
        context.translate(0, -scrollTop);
        context.font = `${themeValue("--label")} ${this.palette.typeface}`;
        context.textBaseline = "middle";
        this.characterWidth = context.measureText("m").width;

        const scale = width / this.view.width;
        // Looking a pane ahead keeps the scroll bar moving without unfolding the whole depth.
        this.shown = this.chooseBoxes(scale, (scrollTop + 2 * height) / row);
        let rows = 0;
        for (const box of this.shown) {
            rows = Math.max(rows, box.depth + 2);
            if ((box.depth + 2) * row > scrollTop && box.depth * row < scrollTop + height) {
                this.drawBox(context, box, width);
                this.drawRuns(context, box, scale);
            }
        }
        this.extent.style.height = `${rows * row}px`;
        this.drawOutline(context, width);
    }

    /** @param {Box} box */
    isInView({ left, total }) {
        return left < this.view.left + this.view.width && left + total.width > this.view.left;
    }

    /**
     * Those wide enough to see. Past the page's limit, the widest of them and those pointed at.
     * @param {number} scale pixels for a unit of width
     * @param {number} lastRow
     */
    chooseBoxes(scale, lastRow) {
        const boxes = [this.tree.root];
        for (let i = 0; i < boxes.length && boxes[i].depth < lastRow; i++) {
            for (const child of this.tree.children(boxes[i])) {
                if (child.total.width * scale >= MIN_BOX && this.isInView(child))
                    boxes.push(child);
            }
        }
        const { maxBoxes } = this.tree.model.page;
        if (!maxBoxes)
            return new Set(boxes);
        // The sort is stable, so a parent stays before its children.
        boxes.sort((a, b) => b.total.width - a.total.width);
        return new Set([...boxes.slice(0, this.zoomed.depth + 1 + maxBoxes),
            ...(this.current ? this.current.path() : [])]);
    }

    /**
     * Draws the children that have no box, as one grey run for each stretch of neighbours.
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} scale
     */
    drawRuns(context, box, scale) {
        const children = box.children || [];
        for (let from = 0, to = 0; from < children.length; from = ++to) {
            while (to < children.length && this.isInView(children[to]) &&
                (children[to].total.width * scale < MIN_BOX || !this.shown.has(children[to])))
                to++;
            if (to === from)
                continue;
            const { left, depth } = children[from];
            const width = children[to - 1].left + children[to - 1].total.width - left;
            context.fillStyle = this.palette.run;
            context.fillRect((left - this.view.left) * scale, depth * this.row, width * scale,
                this.row - 1);
            if (this.matches)
                this.markRun(context, children.slice(from, to), scale, this.matches);
        }
    }

    /**
     * Marks each slice of a pixel or more as high as the share of it that matches, at any depth.
     * @param {CanvasRenderingContext2D} context
     * @param {Box[]} run
     * @param {number} scale
     * @param {Matches} matches
     */
    markRun(context, run, scale, matches) {
        const height = this.row - 1;
        const lastPixel = this.pane.clientWidth - 1;
        const foot = run[0].depth * this.row + height;
        context.fillStyle = this.palette.accent;
        /** @param {number} position */
        const pixel = (position) => Math.floor((position - this.view.left) * scale);
        for (let i = 0; i < run.length;) {
            const x = Math.min(pixel(run[i].left), lastPixel);
            let [width, matched, end] = [0, 0, x];
            for (; i < run.length && end === x; i++) {
                width += run[i].total.width;
                matched += this.tree.matchedWidth(run[i], matches);
                end = pixel(run[i].left + run[i].total.width);
            }
            const high = Math.max(MIN_MARK, height * matched / Math.max(width, 1 / scale));
            if (matched > 0)
                context.fillRect(x, foot - high, Math.max(1, end - x), high);
        }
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
        return { x, y: box.depth * this.row, width: width > 2 ? width - 1 : width };
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} canvasWidth
     */
    drawBox(context, box, canvasWidth) {
        const { x, y, width } = this.place(box, canvasWidth);
        const faded = this.matches ? !this.matches.marked[box.fn.id]
            : box.depth < this.zoomed.depth;
        context.globalAlpha = faded ? 0.2 : 1;
        const inlined = this.tree.model.isInlined(box.node);
        context.fillStyle = this.palette.fill(box.fn, box.total, inlined);
        if (width < 12) {
            context.fillRect(x, y, width, this.row - 1);
        } else {
            context.beginPath();
            context.roundRect(x, y, width, this.row - 1, 2.5);
            context.fill();
        }
        context.globalAlpha = 1;

        const room = Math.floor((width - 2 * LABEL_PADDING) / this.characterWidth);
        if (room < 3)
            return;
        context.fillStyle = faded ? this.palette.muted : this.palette.label;
        // The last argument squeezes a label whose characters are wider than the font's own.
        context.fillText(fitName(box.fn.name, room), x + LABEL_PADDING, y + this.row / 2,
            width - LABEL_PADDING);
    }

    /** @param {CanvasRenderingContext2D} context @param {number} canvasWidth */
    drawOutline(context, canvasWidth) {
        if (!this.current)
            return;
        const { x, y, width } = this.place(this.current, canvasWidth);
        context.strokeStyle = this.palette.ink;
        context.lineWidth = 1.5;
        context.strokeRect(x + 0.75, y + 0.75, Math.max(0, width - 1.5), this.row - 2.5);
    }

    /** @param {MouseEvent} event */
    boxAt(event) {
        const bounds = this.canvas.getBoundingClientRect();
        const depth = Math.floor((event.clientY - bounds.top + this.pane.scrollTop) / this.row);
        const across = (event.clientX - bounds.left) / bounds.width;
        const position = this.view.left + this.view.width * across;
        /** @type {Box | undefined} */
        let box = this.tree.root;
        while (box && box.depth < depth) {
            if (!this.shown.has(box))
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
        this.extent.style.height = `${Math.max(this.extent.offsetHeight, y + this.row)}px`;
        pane.scrollTop = clamp(pane.scrollTop, y + this.row - pane.clientHeight, y);
        const bounds = pane.getBoundingClientRect();
        return { x: bounds.left + x, y: bounds.top + y + this.row / 2 - pane.scrollTop };
    }
}
