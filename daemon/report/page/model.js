// The profile that html.c puts in the page, and the sums over it. Knows nothing of the document.
"use strict";

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} notes
 * @property {number} durationNs if not 0, a value divided by this is a number of cores
 * @property {string} unit of the values: "nanoseconds", "bytes" or anything else
 * @property {boolean} reversed whether the tree's roots are already the leaves of the stacks
 * @property {number} sampleValue what one sample adds to `self`, or 0 if that is unknown
 * @property {number} beforeSampleValue and to `before`
 * @property {number} grain a doubt times this is the variance that thinning has added to a change
 * @property {number} hidden how much of a diff's later side was stored as "other"
 * @property {number} beforeHidden and of its earlier side
 * @property {[string, number[]][]} hiddenByService the same two, where the scopes are services
 * @property {boolean} scopesAreExact whether "other" hides nothing from a scope's total
 * @property {string[]} strings
 * @property {number[][]} functions for each, its name and its kind as indexes of `strings`
 * @property {number[]} parent by node; node 0 is the root, and the order is depth-first
 * @property {number[]} fn by node, an index of `functions`
 * @property {number[]} file by node, an index of `strings`
 * @property {number[]} line by node
 * @property {number[]} inlined by node, 1 or 0
 * @property {number[]} self by node
 * @property {number[]} [before] by node in a diff: the earlier value, scaled to compare with `self`
 * @property {number[]} [doubt] by node in a diff of thinned profiles
 * @property {number[][]} [uncut] where nodes were merged into "other", the functions before that:
 *     an index of `functions`, then after, before and doubt for its self and for its total
 */

const STANDARD_ERRORS = 3;
const THINNING_ERRORS = 3.5;

/** A value in the profile, and its counterpart in the earlier profile of a diff. */
class Tally {
    constructor(after = 0, before = 0, doubt = 0, scope = "") {
        /** The outermost scope, if all of it lies in one. */
        this.scope = scope;
        this.after = after;
        this.before = before;
        this.doubt = doubt;
        /** The width in the graph. In a diff both sides count, so that what went shows. */
        this.width = Math.abs(after) + Math.abs(before);
    }

    get growth() {
        return this.after - this.before;
    }

    /** @param {Tally} other */
    add(other) {
        if (other.width)
            this.scope = !this.width || this.scope === other.scope ? other.scope : "";
        this.after += other.after;
        this.before += other.before;
        this.doubt += other.doubt;
        this.width += other.width;
    }
}

/** @typedef {{id: number, name: string, kind: string, self: Tally, total: Tally}} Fn */

class Model {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        /** @type {Fn[]} */
        this.functions = page.functions.map((strings, id) => {
            const [name, kind] = strings.map((index) => page.strings[index]);
            return { id, name, kind, self: new Tally(), total: new Tally() };
        });
        this.hiddenByService = new Map(page.hiddenByService);
        let scope = "";
        this.self = page.self.map((value, node) => {
            const { kind, name } = this.functionOf(node);
            if (node && !page.parent[node])
                scope = kind === "scope" ? name : "";
            return new Tally(value, page.before ? page.before[node] : 0,
                page.doubt ? page.doubt[node] : 0, scope);
        });
        this.total = page.parent.map(() => new Tally());
        /** A node's descendants are those after it and before this index. */
        this.end = Int32Array.from(page.parent, (_, node) => node + 1);
        this.sumNodes();
        this.whole = this.total[0];
        if (page.uncut)
            this.readFunctions(page.uncut);
        else
            this.sumFunctions();
    }

    /** @param {number[][]} uncut */
    readFunctions(uncut) {
        for (const [id, ...sums] of uncut) {
            this.functions[id].self = new Tally(sums[0], sums[1], sums[2]);
            this.functions[id].total = new Tally(sums[3], sums[4], sums[5]);
        }
    }

    sumNodes() {
        for (let node = this.end.length - 1; node > 0; node--) {
            const parent = this.page.parent[node];
            this.total[node].add(this.self[node]);
            this.total[parent].add(this.total[node]);
            this.end[parent] = Math.max(this.end[parent], this.end[node]);
        }
        this.total[0].add(this.self[0]);
    }

    /** A recursive function's total counts each stack once: only at its outermost call. */
    sumFunctions() {
        const countedUntil = new Int32Array(this.functions.length);
        this.end.forEach((end, node) => {
            const fn = this.functionOf(node);
            if (node >= countedUntil[fn.id]) {
                fn.total.add(this.total[node]);
                countedUntil[fn.id] = end;
            }
            if (!this.page.reversed)
                fn.self.add(this.self[node]);
            else if (this.isLeafOfStack(node))
                fn.self.add(this.total[node]);
        });
    }

    /** @param {number} node */
    children(node) {
        const children = [];
        for (let child = node + 1; child < this.end[node]; child = this.end[child])
            children.push(child);
        return children;
    }

    /**
     * In a reversed tree, the first frame below the scopes.
     * @param {number} node
     */
    isLeafOfStack(node) {
        return this.functionOf(node).kind !== "scope" &&
            this.functionOf(this.page.parent[node]).kind === "scope";
    }

    /** @param {number} node */
    functionOf(node) {
        return this.functions[this.page.fn[node]];
    }

    /**
     * "file:line", as far as it is known.
     * @param {number} node
     */
    source(node) {
        const file = this.page.strings[this.page.file[node]];
        return file && this.page.line[node] ? `${file}:${this.page.line[node]}` : file;
    }

    /**
     * Marks each function whose name holds the text, or matches it as a regular expression: C++
     * names are full of brackets and stars, and a pasted one must find itself.
     * @param {string} text
     */
    search(text) {
        const exactCase = text !== text.toLowerCase();
        /** @type {RegExp | null} */
        let pattern = null;
        try {
            // "[incomplete]" is a marker's name; as a class of letters it would match everything.
            pattern = /^\[[^\]]*\]$/.test(text) ? null : new RegExp(text, exactCase ? "" : "i");
        } catch (error) {
            // Then it is only text.
        }
        return this.functions.map(({ id, name }) => id !== 0 &&
            ((exactCase ? name : name.toLowerCase()).includes(text) ||
                Boolean(pattern && pattern.test(name))));
    }

    /**
     * The stacks that hold a marked function, each once.
     * @param {boolean[]} marked
     */
    matched(marked) {
        const only = this.functions.filter(({ id }) => marked[id]);
        if (this.page.uncut && only.length === 1 && only[0].total.width)
            return only[0].total;
        const { parent, fn } = this.page;
        const inside = new Uint8Array(parent.length);
        const sum = new Tally();
        for (let node = 1; node < parent.length; node++) {
            inside[node] = inside[parent[node]] || Number(marked[fn[node]]);
            if (inside[node])
                sum.add(this.self[node]);
        }
        return sum;
    }

    /**
     * The test of is_noise() in diff.c, so that the page and the text report agree.
     * @param {Tally} tally
     * @param {Fn} fn whose it is
     */
    isNoise({ after, before, growth, doubt, scope }, fn) {
        const { sampleValue, beforeSampleValue, grain, hidden, beforeHidden } = this.page;
        const holdsPruned = fn.kind === "scope" ? fn.name.startsWith("[no ")
            : fn.kind === "marker" && fn.name === "other";
        if (holdsPruned && (hidden || beforeHidden))
            return true;
        let sampling = 0;
        if (sampleValue) {
            const samples = after / sampleValue + before / beforeSampleValue;
            const both = sampleValue + beforeSampleValue;
            const chance = beforeSampleValue / both;
            sampling = (STANDARD_ERRORS * Math.sqrt(samples * chance * (1 - chance)) + 0.5) * both;
        }
        const sides = this.hiddenByService.get(scope) || [hidden, beforeHidden];
        const isExact = fn.kind === "scope" && this.page.scopesAreExact;
        return Math.abs(growth) - (isExact ? 0 : sides[Number(growth > 0)]) <=
            Math.hypot(sampling, THINNING_ERRORS * Math.sqrt(doubt * grain));
    }
}
