// Values as words, and names cut to fit.
"use strict";

/** @type {Map<string, [number, string][]>} For each unit, its multiples from the largest down. */
const MULTIPLES = new Map([
    ["nanoseconds",
        [[3.6e12, "h"], [6e10, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]]],
    ["bytes", [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]]],
]);
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const GROUPED = new Intl.NumberFormat("en");

/** @param {number} value @param {string} unit */
function formatValue(value, unit) {
    const multiples = MULTIPLES.get(unit);
    if (unit === "millionths")
        return GROUPED.format(value / 1e6);
    if (!multiples)
        return `${GROUPED.format(value)} ${unit === "count" ? "" : unit}`.trim();
    const [size, name] = multiples.find(([least]) => Math.abs(value) >= least) || [1, ""];
    return `${THREE_DIGITS.format(value / size)} ${name}`.trim();
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
    const percent = whole && 100 * part / whole;
    return `${percent.toFixed(percent && Math.abs(percent) < 1 ? 2 : 1)}%`;
}

/** @param {Model} model @param {Tally} tally @param {"before" | "after"} name */
function describeValue(model, tally, name) {
    const { unit, durationNs } = model.page;
    const parts = [formatShare(tally[name], model.whole[name]), formatValue(tally[name], unit)];
    if (durationNs)
        parts.push(`${THREE_DIGITS.format(tally[name] / durationNs)} cores`);
    return parts.join(" · ");
}

/**
 * As a diff compares it: in cores, where the span is known.
 * @param {Model} model
 * @param {number} value
 */
function formatAmount(model, value) {
    const { unit, durationNs } = model.page;
    return durationNs ? (value / durationNs).toFixed(3) : formatValue(value, unit);
}

/** @param {Model} model @param {Tally} tally */
function formatGrowth(model, { growth }) {
    return ["−", "", "+"][Math.sign(growth) + 1] + formatAmount(model, Math.abs(growth));
}

/** @param {Model} model @param {Tally} tally @param {Fn} fn whose it is */
function describeGrowth(model, tally, fn) {
    return formatGrowth(model, tally) + (model.page.durationNs ? " cores" : "") +
        (tally.growth && model.isNoise(tally, fn) ? ", within sampling noise" : "");
}

/**
 * On one line: the value, or in a diff both sides and the change.
 * @param {Model} model
 * @param {Tally} tally
 * @param {Fn} fn whose it is
 */
function summarise(model, tally, fn) {
    if (!model.page.before)
        return describeValue(model, tally, "after");
    // The line may break only between the three.
    return [`before ${formatAmount(model, tally.before)}`,
        `after ${formatAmount(model, tally.after)}`, `change ${describeGrowth(model, tally, fn)}`]
        .map((part) => part.replace(/([^,]) /g, "$1\u00a0")).join(" · ");
}

/**
 * Without template arguments and parameters. Go's "(*Server)" is neither.
 * @param {string} name
 */
function bareName(name) {
    let bare = "";
    let depth = 0;
    for (const character of name) {
        const end = bare.slice(-12);
        const opens = /operator\W*$/.test(end) ? character === "(" && !end.endsWith("operator")
            : "<(".includes(character) && /\w$/.test(end);
        if (depth === 0 && !opens)
            bare += character;
        else
            depth += Number("<(".includes(character)) - Number(">)".includes(character));
    }
    return bare;
}

/**
 * Cuts a name to a number of characters. Its packages and parameters go first, as neighbours mostly
 * share those.
 * @param {string} name
 * @param {number} room
 */
function fitName(name, room) {
    if (name.length <= room)
        return name;
    const bare = bareName(name.slice(0, 1000));
    let short = bare;
    // A module's name says more than the offset after it, and gcc's ".isra.0" says nothing.
    const separators = /(::|[./\\])(?!isra|part\.|cold$|constprop|func\d)(?=[A-Za-z_(~])/g;
    while (short.length > room && !bare.includes("+0x") && separators.test(bare))
        short = `…${bare.slice(separators.lastIndex)}`;
    if (short.length <= room)
        return short;
    return `${(short === bare ? short : short.slice(1)).slice(0, room - 1)}…`;
}
