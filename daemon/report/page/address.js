// What the user has chosen, kept after the "#" of the address for links, reloads and Back.
"use strict";

/**
 * @typedef {object} Choices
 * @property {string[]} zoom the names from below the root down to a box
 * @property {string} search
 * @property {string} picked the name of the function picked in the table
 * @property {boolean} reversed
 * @property {boolean} table
 * @property {string} theme "light", "dark", or "" for the system's
 */

class FlameAddress {
    /**
     * @param {boolean} reversed how the page opens if the address does not say
     * @param {Address} kept
     */
    constructor(reversed, kept) {
        this.reversed = reversed;
        this.kept = kept;
        this.lastGesture = "";
    }

    /** @returns {Choices} */
    read() {
        const fields = new URLSearchParams(this.kept.read());
        const theme = fields.get("theme");
        this.lastGesture = "";
        return {
            zoom: fields.getAll("zoom"),
            search: fields.get("search") || "",
            picked: fields.get("function") || "",
            reversed: fields.has("reverse") ? fields.get("reverse") !== "0" : this.reversed,
            table: fields.has("table"),
            theme: theme === "light" || theme === "dark" ? theme : "",
        };
    }

    /**
     * @param {Choices} choices
     * @param {string} gesture changes in a row with the same one, such as typing, are one for Back
     */
    write({ zoom, search, picked, reversed, table, theme }, gesture) {
        const fields = [
            ["search", search],
            ["function", picked],
            ["reverse", reversed === this.reversed ? "" : String(Number(reversed))],
            ["table", table ? "1" : ""],
            ["theme", theme],
        ].filter(([, value]) => value).concat(zoom.map((name) => ["zoom", name]));
        const text = String(new URLSearchParams(fields));
        if (text === this.kept.read())
            return;
        this.kept.write(text, !gesture || gesture !== this.lastGesture);
        this.lastGesture = gesture;
    }
}
