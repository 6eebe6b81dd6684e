// The boxes of the graph. Children are made when first drawn: the whole reversed tree can be many
// times the size of the profile, and nearly all of it is too narrow to see.
"use strict";

class Box {
    /**
     * @param {Box | null} parent
     * @param {Fn} fn
     * @param {number} node a node of the profile that the box stands for
     */
    constructor(parent, fn, node) {
        this.parent = parent;
        this.fn = fn;
        this.node = node;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** The left edge, in the units of Tally.width. */
        this.left = 0;
        this.total = new Tally();
        /** @type {Box[] | null} */
        this.children = null;
        /** @type {number[]} In the reversed tree, pairs: where a stack ends, and its node here. */
        this.stacks = [];
    }
}

class BoxTree {
    /**
     * @param {Model} model
     * @param {boolean} reversed
     */
    constructor(model, reversed) {
        this.model = model;
        this.reversed = reversed;
        this.root = new Box(null, model.functionOf(0), 0);
        this.root.total = model.whole;
    }

    /**
     * Sorted by name, so that two profiles of one program look alike.
     * @param {Box} box
     */
    children(box) {
        if (box.children)
            return box.children;
        box.children = this.reversed ? this.callers(box) : this.callees(box);
        box.children.sort((a, b) => Number(a.fn.name > b.fn.name) - Number(a.fn.name < b.fn.name));
        let left = box.left;
        for (const child of box.children) {
            child.left = left;
            left += child.total.width;
        }
        return box.children;
    }

    /** @param {Box} box */
    callees(box) {
        const { model } = this;
        const boxes = [];
        for (let node = model.firstChild[box.node]; node; node = model.nextSibling[node]) {
            const child = new Box(box, model.functionOf(node), node);
            child.total = model.total[node];
            if (child.total.width > 0)
                boxes.push(child);
        }
        return boxes;
    }

    /** @param {Box} box */
    callers(box) {
        const { model } = this;
        /** @type {Map<Fn, Box>} */
        const boxes = new Map();
        /** @param {number} end @param {number} node */
        const follow = (end, node) => {
            if (node === 0 || model.self[end].width === 0)
                return;
            const fn = model.functionOf(node);
            const child = boxes.get(fn) || new Box(box, fn, node);
            boxes.set(fn, child);
            child.total.add(model.self[end]);
            child.stacks.push(end, node);
        };

        if (box === this.root)
            model.self.forEach((_, node) => follow(node, node));
        for (let i = 0; i < box.stacks.length; i += 2)
            follow(box.stacks[i], model.page.parent[box.stacks[i + 1]]);
        box.stacks = [];
        return [...boxes.values()];
    }

    /**
     * The child of `box` that covers a position.
     * @param {Box} box
     * @param {number} position
     */
    childAt(box, position) {
        return this.children(box)
            .find((child) => position >= child.left && position < child.left + child.total.width);
    }

    /** @param {Box} box */
    widestChild(box) {
        const children = this.children(box);
        return children.reduce((a, b) => (b.total.width > a.total.width ? b : a), children[0]);
    }

    /**
     * The box that many places to the right among its siblings.
     * @param {Box} box
     * @param {number} step
     */
    sibling(box, step) {
        const row = box.parent ? this.children(box.parent) : [box];
        return row[row.indexOf(box) + step];
    }
}
