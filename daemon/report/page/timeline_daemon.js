// The timeline page's requests to the daemon, and the pulse that tells whether it is there.
"use strict";

const PULSE_MS = 2000;
/** The pulse reads no profile, so a daemon that takes this long over it is not working. */
const HUNG_MS = 4000;
/** After this long, the page says that it is still waiting for a chart or a graph. */
const SLOW_MS = 8000;

const DAEMON_DOWN = "The daemon cannot be reached: it is stopped, or the connection is lost.";
const DAEMON_HUNG = "The daemon does not answer: it is hung, or the connection has stalled.";
const DAEMON_SLOW = "Still loading: the daemon is busy, or hung.";
const RETRYING = "This page keeps trying.";
const HTTP_NOT_FOUND = 404;
const HTTP_BUSY = 429;
/** This and those above it are a proxy's, for a daemon that it cannot reach. */
const HTTP_BAD_GATEWAY = 502;

/**
 * The daemon words its notes and refusals for the command line too. A page has no flags, so this
 * drops the asides and the sentences that name one.
 * @param {string} text
 */
function withoutFlags(text) {
    return text.replace(/ \((?:[^()]* )?--[a-z][^()]*\)/g, "").replace(/\. /g, ".\n").split("\n")
        .filter((sentence) => !/(^| )--[a-z]/.test(sentence)).join(" ");
}

class DaemonRefusal extends Error {
    /** @param {string} message @param {number} status 0 if there was no answer */
    constructor(message, status = 0) {
        super(message);
        this.status = status;
        /** Whether asking again may help. */
        this.isPassing = status === 0 || status === HTTP_BUSY;
    }

    /** @param {unknown} error what asking, or reading the answer, has thrown */
    static of(error) {
        return error instanceof DaemonRefusal ? error : new DaemonRefusal(DAEMON_DOWN);
    }

    get words() {
        return this.isPassing ? `${this.message} ${RETRYING}` : this.message;
    }
}

/**
 * Relative, so that the page works behind a proxy's prefix.
 * @param {string} route
 * @param {Record<string, string>} query
 */
function daemonUrl(route, query) {
    return `v1/${route}?${new URLSearchParams(query)}`;
}

/**
 * The body of an answer.
 * @param {string} url
 * @param {AbortSignal} signal
 */
async function askDaemon(url, signal) {
    const response = await fetch(url, { signal });
    const body = await response.text().catch(() => {
        throw new DaemonRefusal("The daemon broke off its answer.");
    });
    const { status } = response;
    if (response.ok)
        return body;
    if (status >= HTTP_BAD_GATEWAY)
        throw new DaemonRefusal(DAEMON_DOWN);
    if (status === HTTP_BUSY)
        throw new DaemonRefusal("The daemon is busy with other work.", status);
    const isOurs = String(response.headers.get("Content-Type")).startsWith("text/plain");
    const words = isOurs && withoutFlags(body.trim()) || `The answer was an error, ${status}.`;
    throw new DaemonRefusal(words[0].toUpperCase() + words.slice(1), status);
}

/**
 * @typedef {object} HostHistory the answer of /v1/history
 * @property {string} host
 * @property {number} now_ms
 * @property {number | null} oldest_ms
 * @property {number | null} newest_ms
 * @property {HostZone} zone
 */

class DaemonPulse {
    /** @param {() => void} changed called after each beat */
    constructor(changed) {
        this.changed = changed;
        /** @type {HostHistory | null} The last answer. */
        this.history = null;
        /** @type {DaemonRefusal | null} Why the last beat had none. */
        this.refusal = null;
    }

    async beat() {
        const request = new AbortController();
        const limit = setTimeout(() => request.abort(), HUNG_MS);
        try {
            this.history = JSON.parse(await askDaemon(daemonUrl("history", {}), request.signal));
            this.refusal = null;
        } catch (error) {
            this.refusal =
                request.signal.aborted ? new DaemonRefusal(DAEMON_HUNG) : DaemonRefusal.of(error);
        }
        clearTimeout(limit);
        // A hidden tab gets no animation frames, so a forgotten one asks the host for nothing.
        setTimeout(() => requestAnimationFrame(() => this.beat()),
            this.refusal ? PULSE_MS / 2 : PULSE_MS);
        this.changed();
    }
}

/** One request at a time: a new one drops the one before. */
class DaemonErrand {
    /** @param {() => void} changed called when a request turns slow, and when it has ended */
    constructor(changed) {
        this.changed = changed;
        /** @type {AbortController | null} */
        this.request = null;
        this.isSlow = false;
        /** @type {DaemonRefusal | null} Of the last request that ended. */
        this.refusal = null;
    }

    cancel() {
        if (this.request)
            this.request.abort();
        this.request = null;
        this.isSlow = false;
    }

    /**
     * A request that was sent before an outage may never end, so it is given up, to be sent again.
     * @param {DaemonRefusal} outage
     */
    abandon(outage) {
        if (this.request && outage.status === 0) {
            this.cancel();
            this.refusal = outage;
        }
    }

    /** @param {string} url @param {(body: string) => void} take */
    async run(url, take) {
        this.cancel();
        const request = this.request = new AbortController();
        const slow = setTimeout(() => {
            if (this.request === request) {
                this.isSlow = true;
                this.changed();
            }
        }, SLOW_MS);
        const answer = await askDaemon(url, request.signal).catch(DaemonRefusal.of);
        clearTimeout(slow);
        if (this.request !== request)
            return;
        this.cancel();
        this.refusal = typeof answer === "string" ? null : answer;
        if (typeof answer === "string")
            take(answer);
        this.changed();
    }
}
