// Regular expressions that cannot freeze the tab. The browser's own backtrack, so that (a+)+$ takes
// years, and nothing can interrupt them. These follow all alternatives at once, and remember each
// step, so that a name costs one look-up for each character.
"use strict";

const PATTERN_STATES = 5000;
/** States visited in one search, besides the look-ups. */
const PATTERN_WORK = 3e6;

/**
 * @typedef {object} State
 * @property {State[]} next
 * @property {RegExp} [takes] the character that leads on, if it takes one
 * @property {(last: string, coming: string) => boolean} [holds] a condition; "" is an end
 * @property {number} id
 * @typedef {(next: State) => State} Piece makes the states that lead to `next`
 */

/** Thrown for text that is no pattern, or one that this cannot follow. */
class PatternError extends Error {}

/** @param {string} character */
function isWordCharacter(character) {
    return /\w/.test(character);
}

/** @type {Map<string, State["holds"]>} */
const ANCHORS = new Map([
    ["^", (last) => !last],
    ["$", (_, coming) => !coming],
    ["\\b", (last, coming) => isWordCharacter(last) !== isWordCharacter(coming)],
    ["\\B", (last, coming) => isWordCharacter(last) === isWordCharacter(coming)],
]);

class PatternParser {
    /** @param {string} text @param {string} flags */
    constructor(text, flags) {
        this.rest = text;
        this.flags = flags;
        this.stateCount = 0;
        this.accept = this.state({ next: [] });
        const whole = this.alternatives(0);
        if (this.rest)
            throw new PatternError();
        this.start = whole(this.accept);
    }

    /** @param {Omit<State, "id">} fields @returns {State} */
    state(fields) {
        if (this.stateCount === PATTERN_STATES)
            throw new PatternError();
        return { ...fields, id: this.stateCount++ };
    }

    /** @param {RegExp} token */
    take(token) {
        const found = token.exec(this.rest);
        this.rest = this.rest.slice(found ? found[0].length : 0);
        return found;
    }

    /** @param {number} depth of brackets @returns {Piece} */
    alternatives(depth) {
        if (depth > 50)
            throw new PatternError();
        const choices = [this.sequence(depth)];
        while (this.take(/^\|/))
            choices.push(this.sequence(depth));
        return (next) => this.state({ next: choices.map((choice) => choice(next)) });
    }

    /**
     * None may be empty: as a pattern, "a||b" would match every name.
     * @param {number} depth
     * @returns {Piece}
     */
    sequence(depth) {
        /** @type {Piece[]} */
        const pieces = [];
        do
            pieces.push(this.repeated(this.atom(depth)));
        while (/^[^|)]/.test(this.rest));
        return (next) => pieces.reduceRight((after, piece) => piece(after), next);
    }

    /** @param {number} depth @returns {Piece} */
    atom(depth) {
        if (this.take(/^\((\?:)?/)) {
            const group = this.alternatives(depth + 1);
            if (!this.take(/^\)/))
                throw new PatternError();
            return group;
        }
        const token = this.take(
            /^(\[(\\.|[^\\\]])*\]|\\x[\da-fA-F]{2}|\\u[\da-fA-F]{4}|\\[^1-9]|[^\\[|)*+?])/);
        if (!token)
            throw new PatternError();
        const holds = ANCHORS.get(token[0]);
        // For a single character, the browser's own is safe.
        const takes = holds ? undefined : new RegExp(token[0], this.flags);
        return (next) => this.state({ next: [next], takes, holds });
    }

    /** @param {Piece} piece @returns {Piece} */
    repeated(piece) {
        const count = this.take(/^(?:([*+?])|\{(\d+)(,?)(\d*)\})\??/);
        if (!count)
            return piece;
        const [, sign, low, comma, high] = count;
        const least = sign ? Number(sign === "+") : Number(low);
        const most = sign === "?" ? 1 : sign || comma && !high ? Infinity : Number(high || low);
        return (next) => {
            let start = next;
            if (most === Infinity) {
                start = this.state({ next: [next] });
                start.next.push(piece(start));
            }
            for (let i = least; i < most && most < Infinity; i++)
                start = this.state({ next: [next, piece(start)] });
            for (let i = 0; i < least; i++)
                start = this.state({ next: [piece(start)] });
            return start;
        };
    }
}

/**
 * Where a match may have got to after some characters.
 * @typedef {object} Stage
 * @property {State[]} states
 * @property {string} last stands for the last character, as far as an anchor can tell
 * @property {Map<number, Stage | null>} after by character code, -1 for the end; null is a match
 */

class Pattern {
    /** @param {string} text @param {boolean} exactCase */
    constructor(text, exactCase) {
        this.parsed = new PatternParser(text, exactCase ? "" : "i");
        /** @type {Map<string, Stage>} */
        this.stages = new Map();
        this.first = this.stage([], "");
        this.work = 0;
    }

    /** @param {State[]} states @param {string} last */
    stage(states, last) {
        const key = last + states.map(({ id }) => id).sort((a, b) => a - b).join();
        const stage = this.stages.get(key) || { states, last, after: new Map() };
        this.stages.set(key, stage);
        return stage;
    }

    /** @param {Stage} from @param {string} coming */
    advance(from, coming) {
        const open = new Set([this.parsed.start, ...from.states]);
        /** @type {Set<State>} */
        const reached = new Set();
        for (const { next, takes, holds } of open) {
            if (takes && takes.test(coming))
                reached.add(next[0]);
            else if (!takes && (!holds || holds(from.last, coming)))
                next.forEach((state) => open.add(state));
        }
        this.work += open.size + 20;
        if (this.work > PATTERN_WORK)
            throw new PatternError();
        return open.has(this.parsed.accept) ? null
            : this.stage([...reached], isWordCharacter(coming) ? "a" : " ");
    }

    /** @param {string} name */
    test(name) {
        let stage = this.first;
        for (let i = 0; i <= name.length; i++) {
            const code = i < name.length ? name.charCodeAt(i) : -1;
            let next = stage.after.get(code);
            if (next === undefined)
                stage.after.set(code, next = this.advance(stage, name.charAt(i)));
            if (!next)
                return true;
            stage = next;
        }
        return false;
    }
}
