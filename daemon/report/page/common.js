// What both pages share. Names reach the document only as text nodes, never as markup.
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
    const found = document.getElementById(id);
    if (!(found instanceof type))
        throw new Error(`the page has no ${type.name} #${id}`);
    return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} content
 */
function element(tag, className, ...content) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...content);
    return made;
}

/** @param {string} colour */
function swatch(colour) {
    const made = element("i", "swatch");
    made.style.background = colour;
    return made;
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/**
 * @typedef {object} Address where a flame graph keeps what the user has chosen
 * @property {() => string} read
 * @property {(text: string, isStep: boolean) => void} write a step is one that Back undoes
 */

/** @typedef {Address & {leave: () => void}} GraphHost the timeline page, to the graph in it */

/** @type {Address} What follows the "#" of this page's own. */
const PAGE_ADDRESS = {
    read: () => location.hash.slice(1),
    write(text, isStep) {
        const address = location.href.split("#")[0] + (text && `#${text}`);
        try {
            history[isStep ? "pushState" : "replaceState"](null, "", address);
        } catch (error) {
            // Browsers refuse an address of megabytes, and hundreds of changes in a few seconds.
            if (!(error instanceof DOMException))
                throw error;
        }
    },
};

/** @param {string} name a custom property of the current theme */
function themeValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

function isDark() {
    return document.documentElement.dataset.theme === "dark";
}

/**
 * Follows the system's theme, and lets the button #theme switch it.
 * @param {() => void} repaint called after each change
 * @param {() => boolean} isChosen whether the system has no say
 */
function followTheme(repaint, isChosen = () => false) {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const root = document.documentElement;
    /** @param {boolean} dark */
    const choose = (dark) => {
        root.dataset.theme = dark ? "dark" : "light";
    };
    if (!root.dataset.theme)
        choose(system.matches);
    system.addEventListener("change", () => isChosen() || choose(system.matches));
    byId("theme", HTMLElement).addEventListener("click", () => choose(!isDark()));
    new MutationObserver(repaint).observe(root, { attributeFilter: ["data-theme"] });
}

/**
 * Clears a canvas, and returns a context that draws in CSS pixels at the screen's resolution.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function blankCanvas(canvas, width, height) {
    const [wide, high] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== wide || canvas.height !== high)
        Object.assign(canvas, { width: wide, height: high });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    return context;
}

/** @typedef {[string | Node, string]} Fact a label and its value; left out if the value is "" */

/**
 * Shows the tooltip beside a point of the window, and inside the window.
 * @param {string} title
 * @param {Fact[]} facts
 * @param {number} x
 * @param {number} y
 */
function showTooltip(title, facts, x, y) {
    const tooltip = byId("tooltip", HTMLElement);
    const rows = facts.filter(([, value]) => value)
        .flatMap(([label, value]) => [element("dt", "", label), element("dd", "", value)]);
    tooltip.replaceChildren(element("strong", "", title), element("dl", "", ...rows));
    tooltip.hidden = false;

    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const left = clamp(x + 14, 4, innerWidth - width - 4);
    const top = y + 16 + height < innerHeight ? y + 16 : Math.max(4, y - height - 16);
    tooltip.style.transform = `translate(${left}px, ${top}px)`;
}

function hideTooltip() {
    byId("tooltip", HTMLElement).hidden = true;
}

/**
 * Whether a key is the page's to take: not typed into a field, and no shortcut of the browser's.
 * @param {KeyboardEvent} event
 */
function isPageKey(event) {
    const typing = event.target instanceof HTMLInputElement ||
        event.target instanceof HTMLSelectElement;
    return !typing && !event.ctrlKey && !event.metaKey && !event.altKey;
}
