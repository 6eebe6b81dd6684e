// Visits the boxes that a search has marked, the widest first. Knows nothing of the document.
"use strict";

/** After unfolding this many boxes in one step, the nearest match will do. */
const TOUR_PATIENCE = 20000;

/** @typedef {{box: Box, width: number}} Branch with the width of the matches in and below it */

/** A binary heap with the widest on top. */
class Branches {
    constructor() {
        /** @type {Branch[]} */
        this.heap = [];
    }

    /**
     * Of equals, the deeper is nearer to its match.
     * @param {Branch} a
     * @param {Branch} b
     */
    static precedes(a, b) {
        return (a.width - b.width || a.box.depth - b.box.depth || b.box.left - a.box.left) > 0;
    }

    /** @param {Branch} branch */
    push(branch) {
        const { heap } = this;
        let at = heap.length;
        for (; at > 0 && Branches.precedes(branch, heap[(at - 1) >> 1]); at = (at - 1) >> 1)
            heap[at] = heap[(at - 1) >> 1];
        heap[at] = branch;
    }

    pop() {
        const { heap } = this;
        const top = heap[0];
        const last = heap.pop();
        if (!last || last === top)
            return last;
        let at = 0;
        for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
            if (child + 1 < heap.length && Branches.precedes(heap[child + 1], heap[child]))
                child++;
            if (!Branches.precedes(heap[child], last))
                break;
            heap[at] = heap[child];
        }
        heap[at] = last;
        return top;
    }
}

class Tour {
    /** @param {BoxTree} tree @param {Matches} matches */
    constructor(tree, matches) {
        this.tree = tree;
        this.matches = matches;
        this.pending = new Branches();
        this.pending.push({ box: tree.root, width: 0 });
        /** @type {Box[]} */
        this.visited = [];
        this.index = -1;
    }

    /**
     * The next match, and after the last the first; or the one before, as far back as the first.
     * @param {boolean} backwards
     * @returns {Box | undefined}
     */
    step(backwards) {
        this.index = Math.max(0, this.index + (backwards ? -1 : 1));
        if (this.index === this.visited.length && !this.findAnother())
            this.index = 0;
        return this.visited[this.index];
    }

    /** No match is wider than its branch, so the first that comes off the heap is the widest. */
    findAnother() {
        const { tree, matches, pending } = this;
        for (let next = pending.pop(), unfolded = 0; next; unfolded++) {
            const branches = tree.children(next.box)
                .map((box) => ({ box, width: tree.matchedWidth(box, matches) }))
                .filter(({ width }) => width > 0);
            const isMatch = matches.marked[next.box.fn.id];
            const shortcut = !isMatch && unfolded > TOUR_PATIENCE ? branches.pop() : undefined;
            branches.forEach((branch) => pending.push(branch));
            if (isMatch) {
                this.visited.push(next.box);
                return true;
            }
            next = shortcut || pending.pop();
        }
        return false;
    }
}
