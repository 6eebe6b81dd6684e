// Kinds and changes as colours. svg.c has the same for the light theme.
"use strict";

/** @type {Record<string, {label: string, hue: number, spread: number, chroma: number}>} */
const KINDS = {
    native: { label: "Native", hue: 25, spread: 22, chroma: 1 },
    inlined: { label: "Inlined", hue: 49, spread: 6, chroma: 0.9 },
    unnamed: { label: "No symbol", hue: 24, spread: 14, chroma: 0.36 },
    kernel: { label: "Kernel", hue: 205, spread: 16, chroma: 0.75 },
    python: { label: "Python", hue: 135, spread: 36, chroma: 0.52 },
    java: { label: "Java", hue: 92, spread: 24, chroma: 0.56 },
    javascript: { label: "JavaScript", hue: 170, spread: 20, chroma: 0.5 },
    php: { label: "PHP", hue: 232, spread: 14, chroma: 0.5 },
    ruby: { label: "Ruby", hue: 300, spread: 18, chroma: 0.46 },
    perl: { label: "Perl", hue: 68, spread: 12, chroma: 0.5 },
    jit: { label: "JIT", hue: 262, spread: 20, chroma: 0.66 },
    marker: { label: "Marker", hue: 340, spread: 0, chroma: 0.55 },
    scope: { label: "Scope", hue: 30, spread: 0, chroma: 0.1 },
};
const GREW_HUE = 8;
const SHRANK_HUE = 208;

/**
 * A number from -0.5 to 0.5 that depends on the name alone.
 * @param {string} name
 */
function scatter(name) {
    let hash = 0;
    for (let i = 0; i < name.length; i++)
        hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
    return (hash >>> 24) / 255 - 0.5;
}

/** The colours of one theme. Fills are light in both, under dark labels. */
class Palette {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.dark = isDark();
        this.ink = themeValue("--ink");
        this.label = "#211d1a";
        this.muted = themeValue("--muted");
        this.run = themeValue("--run");
        this.accent = themeValue("--accent");
        this.typeface = themeValue("--mono");
        /** @type {Map<number, string>} By function. */
        this.cache = new Map();
    }

    /** @param {string} kind @param {number} shade from -0.5 to 0.5 */
    ofKind(kind, shade = 0) {
        const { hue, spread, chroma } = KINDS[kind];
        const [saturation, lightness] = this.dark ? [84, 64 + 5 * shade] : [98, 75 + 4 * shade];
        return `hsl(${hue + spread * shade} ${saturation * chroma}% ${lightness}%)`;
    }

    /** @param {number} change from -1, gone, to 1, new */
    ofChange(change) {
        const strength = Math.sqrt(Math.abs(change));
        const lightness = this.dark ? 74 - 12 * strength : 88 - 20 * strength;
        const saturation = change ? 40 + 50 * strength : 0;
        return `hsl(${change > 0 ? GREW_HUE : SHRANK_HUE} ${saturation}% ${lightness}%)`;
    }

    /** @param {Fn} fn @param {Tally} tally */
    fill(fn, tally, inlined = false) {
        if (this.model.page.before) {
            const change = tally.growth / Math.max(Math.abs(tally.after), Math.abs(tally.before));
            return this.ofChange(this.model.isNoise(tally, fn) ? 0 : clamp(change, -1, 1));
        }
        if (inlined && fn.kind === "native")
            return this.ofKind("inlined", scatter(fn.name));
        const colour = this.cache.get(fn.id) || this.ofKind(fn.kind, scatter(fn.name));
        this.cache.set(fn.id, colour);
        return colour;
    }

    /** @returns {string[][]} the colour and the meaning of each entry */
    legend() {
        if (this.model.page.before)
            return [[this.ofChange(0.8), "Grew"], [this.ofChange(-0.8), "Shrank"],
                [this.ofChange(0), this.model.page.sampleValue ? "Within sampling noise" : "Same"]];
        const present = new Set(this.model.functions.slice(1).map((fn) => fn.kind));
        if (this.model.page.sites.some((site) => site[3]))
            present.add("inlined");
        return Object.keys(KINDS).filter((kind) => present.has(kind))
            .map((kind) => [this.ofKind(kind), KINDS[kind].label]);
    }
}
