// The boxes of the graph, read from either end of the stacks. Children are made when first drawn:
// nearly all of a large tree is too narrow to see, and reversed it can be many times its size.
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
        /** Its stacks are this part of its tree's `stacks`. */
        this.from = 0;
        this.to = 0;
    }

    /** The boxes from below the root down to this one. */
    path() {
        const path = [];
        for (let box = /** @type {Box} */ (this); box.parent; box = box.parent)
            path.push(box);
        return path.reverse();
    }

    /** @returns {Box} the service or group that it is in, or else the root */
    scope() {
        let box = /** @type {Box} */ (this);
        while (box.parent && box.fn.kind !== "scope")
            box = box.parent;
        return box;
    }
}

/** The tree as the profile has it. */
class BoxTree {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** The node where each stack ends. Most have no value of their own. */
        this.stacks = new Int32Array(model.count).map((_, node) => node);
        this.root = new Box(null, model.functionOf(0), 0);
        this.root.total = model.whole;
        this.root.to = model.count;
    }

    /** @param {Box} box */
    stacksOf(box) {
        return this.stacks.subarray(box.from, box.to);
    }

    /**
     * Sorted by name, so that two profiles of one program look alike.
     * @param {Box} box
     */
    children(box) {
        if (box.children)
            return box.children;
        box.children = this.unfold(box);
        let left = box.left;
        for (const child of box.children) {
            child.left = left;
            left += child.total.width;
        }
        return box.children;
    }

    /** @param {Box} box */
    unfold(box) {
        const { model } = this;
        const children = [];
        for (let node = box.node + 1; node < box.to; node = model.end[node]) {
            const child = new Box(box, model.functionOf(node), node);
            child.from = node;
            child.to = model.end[node];
            if (model.add(child.total, model.total, node).width > 0)
                children.push(child);
        }
        return children;
    }

    /**
     * How much of a box's width has a match, in the box or anywhere below it.
     * @param {Box} box
     * @param {Matches} matches
     */
    matchedWidth(box, matches) {
        return matches.below[box.node];
    }

    /**
     * The box that those names lead to, or the last one on the way that there is.
     * @param {string[]} names
     */
    follow(names) {
        let box = this.root;
        for (const name of names) {
            const child = this.children(box).find(({ fn }) => fullName(fn) === name);
            if (!child)
                break;
            box = child;
        }
        return box;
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

/**
 * Every stack read from its far end. Scopes stay above the frames, as with --reverse. Unfolding a
 * box sorts its part of `stacks` by child, so the memory does not grow with the depth.
 */
class FlippedTree extends BoxTree {
    /** @param {Model} model */
    constructor(model) {
        super(model);
        this.stacks = this.stacks.filter((node) => model.self.width[node] > 0);
        this.root.to = this.stacks.length;
        /** For each of `stacks`, its node in the deepest box that has been made for it. */
        this.reached = new Int32Array(this.stacks.length);
        /** @type {Map<Box, number>} */
        this.matchedWidths = new Map();
        /** @type {Matches | null} What those are of. */
        this.measured = null;
    }

    /**
     * The node that follows in a stack, or 0 if it ends here.
     * @param {number} node
     * @param {number} end
     */
    step(node, end) {
        const { parent, scope } = this.model;
        if (scope[node] !== node)
            return scope[node] === parent[node] ? 0 : parent[node];
        if (scope[end] === node)
            return end === node ? 0 : end;
        let inner = scope[end];
        while (scope[parent[inner]] !== node)
            inner = scope[parent[inner]];
        return inner;
    }

    /** @param {Box} box */
    unfold(box) {
        const { model } = this;
        const ends = this.stacks.slice(box.from, box.to);
        const next = ends.map((end, i) => this.step(this.reached[box.from + i], end));
        /** @type {Map<number, Box>} By function. Until it is placed, `to` counts its stacks. */
        const boxes = new Map();
        next.forEach((node, i) => {
            if (!node)
                return;
            let child = boxes.get(model.fn[node]);
            if (!child)
                boxes.set(model.fn[node], child = new Box(box, model.functionOf(node), node));
            model.add(child.total, model.self, ends[i]);
            child.to++;
        });

        const children = [...boxes.values()]
            .sort((a, b) => Number(a.fn.name > b.fn.name) - Number(a.fn.name < b.fn.name));
        let free = box.from;
        for (const child of children) {
            child.from = free;
            free += child.to;
            child.to = child.from;
        }
        next.forEach((node, i) => {
            const child = node && boxes.get(model.fn[node]);
            const place = child ? child.to++ : free++;
            this.stacks[place] = ends[i];
            this.reached[place] = node;
        });
        return children;
    }

    /** @param {Box} box @param {Matches} matches */
    matchedWidth(box, matches) {
        if (matches !== this.measured)
            this.matchedWidths.clear();
        this.measured = matches;
        let width = this.matchedWidths.get(box);
        if (width === undefined) {
            const level = Math.max(0, box.depth - box.scope().depth - 1);
            width = 0;
            for (let i = box.from; i < box.to; i++) {
                if (matches.reach[this.stacks[i]] >= level)
                    width += this.model.self.width[this.stacks[i]];
            }
            this.matchedWidths.set(box, width);
        }
        return width;
    }
}
