// The whole profile, as html.c puts it in the page. Knows nothing of the document.
// There may be millions of nodes, so a node is an index into typed arrays, and never an object.
"use strict";

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} notes
 * @property {number} durationNs if not 0, a value divided by this is a number of cores
 * @property {string} unit of the values: "nanoseconds", "bytes" or anything else
 * @property {boolean} reversed whether the tree's roots are already the leaves of the stacks
 * @property {number} maxBoxes how many to draw at a time, or 0 for all that can be seen
 * @property {number} sampleValue what one sample adds to `self`, or 0 if that is unknown
 * @property {number} beforeSampleValue and to `before`
 * @property {number} grain a doubt times this is the variance that thinning has added to a change
 * @property {number} hidden how much of a diff's later side was stored as "other"
 * @property {number} beforeHidden and of its earlier side
 * @property {[string, number[]][]} hiddenByService the same two, where the scopes are services
 * @property {boolean} scopesAreExact whether "other" hides nothing from a scope's total
 * @property {string[]} strings
 * @property {number[][]} functions for each, its name and its kind as indexes of `strings`
 * @property {number[][]} sites for each, a function, a file in `strings`, a line, and 1 if inlined
 * @property {number[]} climb by node, depth-first from the root and with siblings sorted by name:
 *     how many levels its parent is above the node before it
 * @property {number[]} site by node, an index of `sites`
 * @property {number[]} self by node
 * @property {number[]} [before] by node in a diff: the earlier value, scaled to compare with `self`
 * @property {number[]} [doubt] by node in a diff of thinned profiles
 */

const STANDARD_ERRORS = 3;
const THINNING_ERRORS = 3.5;
/** Ends a kernel function's name in smolder's text. */
const KERNEL_SUFFIX = "_[k]";

/** A value in the profile, and its counterpart in the earlier profile of a diff. */
class Tally {
    constructor() {
        this.after = 0;
        this.before = 0;
        this.doubt = 0;
        /** The width in the graph. In a diff both sides count, so that what went shows. */
        this.width = 0;
        /** The node of the outermost scope, if all of it lies in one, or else 0. */
        this.service = 0;
    }

    get growth() {
        return this.after - this.before;
    }
}

/** Values by node, as the fields of a Tally. Only a diff has the last two. */
class Columns {
    /**
     * @param {Float64Array} width
     * @param {Float64Array} after
     * @param {Float64Array} [before]
     * @param {Float64Array} [doubt]
     */
    constructor(width, after, before, doubt) {
        this.width = width;
        this.after = after;
        this.before = before;
        this.doubt = doubt;
    }

    /** @param {(values: Float64Array) => Float64Array} change */
    map(change) {
        const { width, after, before, doubt } = this;
        const widths = change(width);
        return new Columns(widths, after === width ? widths : change(after),
            before && change(before), doubt && change(doubt));
    }

    /** @param {Page} page */
    static read(page) {
        const after = new Float64Array(page.self);
        const before = page.before && new Float64Array(page.before);
        const width = !before && after.every((value) => value >= 0) ? after
            : after.map((value, node) => Math.abs(value) + (before ? Math.abs(before[node]) : 0));
        return new Columns(width, after, before, page.doubt && new Float64Array(page.doubt));
    }
}

/** @typedef {{id: number, name: string, kind: string, self: Tally, total: Tally}} Fn */

/**
 * The name that smolder's text has for a function.
 * @param {Fn} fn
 */
function fullName({ name, kind }) {
    return kind === "kernel" ? name + KERNEL_SUFFIX : name;
}

class Model {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.count = page.climb.length;
        this.hiddenByService = new Map(page.hiddenByService);
        /** @type {Fn[]} With their figures in the whole profile. */
        this.functions = page.functions.map(([name, kind], id) => ({
            id, name: page.strings[name], kind: page.strings[kind],
            self: new Tally(), total: new Tally(),
        }));

        this.parent = new Int32Array(this.count);
        /** A node's descendants are those after it and before this index. */
        this.end = new Int32Array(this.count).fill(this.count);
        /** An index of `functions`. */
        this.fn = new Int32Array(this.count);
        /** The nearest scope at or above the node. The root is one. */
        this.scope = new Int32Array(this.count);
        /** The outermost scope below the root, or 0. */
        this.service = new Int32Array(this.count);
        /** 1 if the same function is above it. A stack counts once, at the outermost call. */
        this.recurs = new Uint8Array(this.count);
        this.link();
        this.classify();

        this.self = Columns.read(page);
        this.total = this.self.map((values) => this.addUp(values.slice()));
        this.whole = this.add(new Tally(), this.total, 0);
        this.sumFunctions(this.total, (id) => this.functions[id]);
    }

    link() {
        const { climb } = this.page;
        for (let node = 1; node < this.count; node++) {
            let parent = node - 1;
            for (let levels = climb[node]; levels > 0; levels--) {
                this.end[parent] = node;
                parent = this.parent[parent];
            }
            this.parent[node] = parent;
        }
    }

    classify() {
        const functionAt = Int32Array.from(this.page.sites, (site) => site[0]);
        const isScope = this.functions.map((fn) => fn.kind === "scope");
        const openUntil = new Int32Array(this.functions.length);
        for (let node = 1; node < this.count; node++) {
            const parent = this.parent[node];
            const id = this.fn[node] = functionAt[this.page.site[node]];
            this.scope[node] = isScope[id] ? node : this.scope[parent];
            this.service[node] = parent ? this.service[parent] : this.scope[node];
            this.recurs[node] = Number(node < openUntil[id]);
            openUntil[id] = Math.max(openUntil[id], this.end[node]);
        }
    }

    /**
     * Turns each node's own value into its total.
     * @param {Float64Array} values
     */
    addUp(values) {
        for (let node = this.count - 1; node > 0; node--)
            values[this.parent[node]] += values[node];
        return values;
    }

    /** @param {Tally} tally @param {Columns} columns @param {number} node */
    add(tally, { width, after, before, doubt }, node) {
        if (width[node] === 0)
            return tally;
        const service = this.service[node];
        tally.service = !tally.width || tally.service === service ? service : 0;
        tally.width += width[node];
        tally.after += after[node];
        tally.before += before ? before[node] : 0;
        tally.doubt += doubt ? doubt[node] : 0;
        return tally;
    }

    /**
     * @param {Columns} total of the stacks that count
     * @param {(id: number) => Fn} sumsOf where a function's figures go
     * @param {Columns} self of the same stacks
     */
    sumFunctions(total, sumsOf, self = this.self) {
        for (let node = 1; node < this.count; node++) {
            if (total.width[node] === 0)
                continue;
            const sums = sumsOf(this.fn[node]);
            if (!this.recurs[node])
                this.add(sums.total, total, node);
            if (!this.page.reversed)
                this.add(sums.self, self, node);
            else if (this.isScope(this.parent[node]))
                this.add(sums.self, total, node);
        }
    }

    /**
     * The functions of some stacks, with their figures in those stacks alone.
     * @param {Int32Array} stacks the nodes where they end
     */
    functionsIn(stacks) {
        const self = this.self.map((values) => {
            const chosen = new Float64Array(this.count);
            for (const node of stacks)
                chosen[node] = values[node];
            return chosen;
        });
        /** @type {(Fn | undefined)[]} */
        const found = new Array(this.functions.length);
        /** @type {Fn[]} */
        const listed = [];
        this.sumFunctions(self.map((values) => this.addUp(values.slice())), (id) => {
            let sums = found[id];
            if (!sums) {
                const { name, kind } = this.functions[id];
                sums = found[id] = { id, name, kind, self: new Tally(), total: new Tally() };
                listed.push(sums);
            }
            return sums;
        }, self);
        return listed;
    }

    /** @param {number} node */
    isScope(node) {
        return this.scope[node] === node;
    }

    /** @param {number} node */
    functionOf(node) {
        return this.functions[this.fn[node]];
    }

    /** @param {number} node */
    isInlined(node) {
        return this.page.sites[this.page.site[node]][3] === 1;
    }

    /**
     * "file:line", as far as it is known.
     * @param {number} node
     */
    source(node) {
        const [, index, line] = this.page.sites[this.page.site[node]];
        const file = this.page.strings[index];
        return file && line ? `${file}:${line}` : file;
    }

    /**
     * The test of comparison_is_noise(), so that the page and the text report agree.
     * @param {Tally} tally
     * @param {Fn} fn whose it is
     */
    isNoise({ after, before, growth, doubt, service }, fn) {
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
        const sides = service && this.hiddenByService.get(this.functionOf(service).name) ||
            [hidden, beforeHidden];
        const isExact = fn.kind === "scope" && this.page.scopesAreExact;
        return Math.abs(growth) - (isExact ? 0 : sides[Number(growth > 0)]) <=
            Math.hypot(sampling, THINNING_ERRORS * Math.sqrt(doubt * grain));
    }
}
