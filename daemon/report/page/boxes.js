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
        return this.model.children(box.node).map((node) => {
            const child = new Box(box, this.model.functionOf(node), node);
            child.total = this.model.total[node];
            return child;
        }).filter((child) => child.total.width > 0);
    }

    /**
     * Scopes stay above the frames, as with --reverse. Below the last one, every stack is read from
     * its far end.
     * @param {Box} box
     */
    callers(box) {
        const { model } = this;
        /** @type {Map<Fn, Box>} */
        const boxes = new Map();
        /** @param {number} end @param {number} node */
        const follow = (end, node) => {
            const fn = model.functionOf(node);
            if (fn.kind === "scope" || model.self[end].width === 0)
                return;
            const child = boxes.get(fn) || new Box(box, fn, node);
            boxes.set(fn, child);
            child.total.add(model.self[end]);
            child.stacks.push(end, node);
        };

        if (box.fn.kind !== "scope") {
            for (let i = 0; i < box.stacks.length; i += 2)
                follow(box.stacks[i], model.page.parent[box.stacks[i + 1]]);
            box.stacks = [];
            return [...boxes.values()];
        }
        const children = this.callees(box);
        for (const { node: first } of children.filter((child) => child.fn.kind !== "scope")) {
            for (let node = first; node < model.end[first]; node++)
                follow(node, node);
        }
        return [...children.filter((child) => child.fn.kind === "scope"), ...boxes.values()];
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
