// What the page says about a box, the zoom and the search.
"use strict";

/**
 * The tooltip's lines for a box.
 * @param {Model} model
 * @param {Box} box
 * @param {boolean} reversed
 * @returns {Fact[]}
 */
function boxFacts(model, box, reversed) {
    const { total, node, fn } = box;
    const scope = box.parent && box.parent.scope();
    /** @type {Fact[]} */
    const origin = [
        ["In", scope ? scope.path().map((each) => each.fn.name).join(" / ") : ""],
        ["Source", model.source(node)],
        ["Kind", node ? KINDS[fn.kind].label + (model.isInlined(node) ? ", inlined" : "") : ""],
    ];
    if (model.page.before) {
        return [["Before", describeValue(model, total, "before")],
            ["After", describeValue(model, total, "after")],
            ["Change", describeGrowth(model, total, fn)], ...origin];
    }
    const hasSelf = !reversed && !model.page.reversed;
    const self = model.add(new Tally(), model.self, node);
    return [["Total", describeValue(model, total, "after")],
        ["Self", hasSelf ? describeValue(model, self, "after") : ""], ...origin];
}

/**
 * Fills a line with a name, which is cut if need be, and its figures, which never are.
 * @param {string} id
 * @param {string} name
 * @param {string} figures
 */
function showFigures(id, name, figures) {
    const label = element("span", "subject", name);
    label.title = name;
    byId(id, HTMLElement).replaceChildren(label, element("span", "figures", figures));
}

/**
 * @param {Graph} graph
 * @param {string} picked the function that is marked, or "" for those that the search found
 * @param {string} problem with the search
 */
function showMatched({ matches, tree, zoomed }, picked, problem) {
    const { model } = tree;
    const first = matches && model.functions.find(({ id }) => matches.marked[id]);
    if (!matches || !first) {
        showFigures("matched", "", matches ? `No match${problem && `, and ${problem}`}` : "");
        return;
    }
    let figures = `: ${summarise(model, matches.total, first)}`;
    if (zoomed.parent) {
        const inside = matches.among(tree.stacksOf(zoomed));
        figures += model.page.before ? ` (in the zoom: ${formatGrowth(model, inside)})`
            : ` (${formatShare(inside.after, zoomed.total.after)} of the zoom)`;
    }
    showFigures("matched", picked || "Matched", figures);
}

/** @param {Page} page */
function showHeading({ title, facts, notes, before }) {
    document.title = `${title} · smolder`;
    byId("title", HTMLElement).textContent = title;
    byId("summary", HTMLElement).textContent = before ? "what changed" : facts.join(" · ");
    const lines = before ? [...facts, ...notes] : notes;
    byId("notes", HTMLElement).append(...lines.map((note) => element("li", "", note)));
}
