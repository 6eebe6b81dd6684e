// Which functions a search means, and where they are in the profile. Knows nothing of the document.
"use strict";

/** Plainly names, even where no function has them: a marker, and C++'s operators. */
const NEVER_A_PATTERN = /^\[[^\]]*\]$|operator ?(\|[|=(]|\|$|[+*^]|\(\))/;

/**
 * Marks the functions whose names hold the text. Only if none does is it a regular expression: C++
 * names are full of bars, brackets and stars, and a pasted one must find itself and nothing else.
 * @param {Fn[]} functions
 * @param {string} text
 * @returns {{marked: boolean[], problem: string}}
 */
function findFunctions(functions, text) {
    const exactCase = text !== text.toLowerCase();
    // Or "k" would find the whole kernel.
    const withSuffix = /_\[|\[k/.test(text);
    /** @param {(name: string) => boolean} fits */
    const mark = (fits) => functions.map((fn) => fn.kind !== "scope" &&
        (fits(fn.name) || withSuffix && fn.kind === "kernel" && fits(fullName(fn))));

    const marked = mark((name) => (exactCase ? name : name.toLowerCase()).includes(text));
    if (marked.includes(true) || NEVER_A_PATTERN.test(text) || !/[\\^$.|?*+([{]/.test(text))
        return { marked, problem: "" };
    try {
        const pattern = new Pattern(text.split(KERNEL_SUFFIX).join("_\\[k\\]"), exactCase);
        return { marked: mark((name) => pattern.test(name)), problem: "" };
    } catch (error) {
        if (!(error instanceof PatternError || error instanceof SyntaxError))
            throw error;
        return { marked, problem: "not a regular expression that this page can follow" };
    }
}

/** Where some functions are in the profile. */
class Matches {
    /** @param {Model} model @param {boolean[]} marked by function */
    constructor(model, marked) {
        this.model = model;
        this.marked = marked;
        /** By node: how many levels above it the outermost match is, or -1 if there is none. */
        this.reach = new Int32Array(model.count).fill(-1);
        /** By node: the width of the stacks through it that have a match in it or below it. */
        this.below = new Float64Array(model.count);
        /** The stacks that hold a match, each once. */
        this.total = new Tally();

        const { parent, fn } = model;
        for (let node = 1; node < model.count; node++) {
            if (this.reach[parent[node]] >= 0) {
                this.reach[node] = this.reach[parent[node]] + 1;
            } else if (marked[fn[node]]) {
                this.reach[node] = 0;
                model.add(this.total, model.total, node);
            }
        }
        for (let node = model.count - 1; node > 0; node--) {
            if (marked[fn[node]])
                this.below[node] = model.total.width[node];
            this.below[parent[node]] += this.below[node];
        }
    }

    /**
     * Those of some stacks that hold a match.
     * @param {Int32Array} stacks the nodes where they end
     */
    among(stacks) {
        const sum = new Tally();
        for (const node of stacks) {
            if (this.reach[node] >= 0)
                this.model.add(sum, this.model.self, node);
        }
        return sum;
    }
}
