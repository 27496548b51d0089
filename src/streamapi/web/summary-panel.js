/**
 * The panels that draw a summary share this. They count the records that the table holds, and ask
 * the server only for what those cannot tell.
 */

import { StreamError } from "./client.js";
import { find, make, setText } from "./dom.js";
import { counted, rounded, sentence } from "./text.js";

/**
 * @typedef {import("./client.js").Query} Query
 * @typedef {import("./run.js").Run} Run
 * @typedef {object} Question
 * @property {Query} wanted What to ask the server, besides the run's filters.
 * @property {import("./tallies.js").Tally} [tally] Absent where the records lack what it needs.
 * @property {(summary: any) => string} draw Returns the panel's note, or "" if it drew nothing.
 * @property {string} none What to say then.
 */

const MILLISECONDS_BETWEEN_TALLIES = 1000;

/** @param {string} key @param {unknown} value @param {{source: string}} context */
function keepDigitsOfValues(key, value, { source }) {
  return key === "value" && typeof value === "number" ? source : value;
}

export class SummaryPanel {
  #request = new AbortController();
  #clear;
  #scope = make("span");
  #button = make("button", { type: "button", hidden: true });
  /** Brings a tally up to date. */
  #refresh = () => {};

  /** @param {string} selector @param {() => void} clear Removes what was drawn. */
  constructor(selector, clear) {
    this.section = find(selector);
    this.note = find(".note", this.section);
    this.section.append(make("p", { className: "scope" }, this.#scope, this.#button));
    this.#clear = clear;
  }

  /** Shows a message in place of a picture. Leaving a request stops the server's pass. */
  say(message = "") {
    this.#request.abort();
    this.#request = new AbortController();
    this.#refresh = () => {};
    this.#clear();
    this.note.textContent = this.#scope.textContent = "";
    this.#button.hidden = true;
    find(".empty", this.section).textContent = message;
    return this.#request.signal;
  }

  refresh() {
    this.#refresh();
  }

  /** @param {Run} run @param {Question} question */
  show(run, question) {
    const { tally } = question;
    if (!tally) return void this.ask(run, question, false);
    const signal = this.say("Counting…");
    const { held } = run;
    let [version, dueAt, timer] = [-1, 0, 0];
    const count = async () => {
      if (version !== held.version) {
        const [began, counting] = [performance.now(), held.version];
        const summary = await tally(held.entries.slice(), signal).catch((error) => {
          if (!signal.aborted) throw error;
        });
        if (signal.aborted) return;
        if (!summary) return void this.ask(run, question, false);
        this.#draw(question, summary);
        const took = version < 0 ? 0 : performance.now() - began;
        dueAt = performance.now() + Math.max(MILLISECONDS_BETWEEN_TALLIES, 4 * took);
        version = counting;
      }
      const shown = `Of the ${counted(held.entries.length, "record")} in the table`;
      setText(this.#scope, run.isRunning ? `${shown}, as they arrive` : shown);
      this.#offer(run.hasMore ? "Count all" : "", () => this.ask(run, question, true));
      timer = 0;
      if (version !== held.version) this.#refresh();
    };
    this.#refresh = () => {
      const delay = run.isRunning ? dueAt - performance.now() : 0;
      timer ||= window.setTimeout(() => signal.aborted || count(), delay);
    };
    this.#refresh();
  }

  /** @param {Run} run @param {Question} question @param {boolean} coversAll Even past `limit`. */
  async ask(run, question, coversAll) {
    const signal = this.say("Counting…");
    const limit = coversAll ? undefined : run.limit;
    /** @type {import("./client.js").OnRetry} */
    const onRetry = (error) => setText(find(".empty", this.section), `Waiting: ${error.message}.`);
    try {
      const options = { signal, onRetry, reviver: keepDigitsOfValues };
      const summary = await run.summarise({ ...question.wanted, limit }, options);
      if (signal.aborted) return;
      this.#draw(question, summary);
      const isPartial = summary.count === limit;
      const scope = `Of ${isPartial ? "the first" : "all"} ${rounded(summary.count)} that match`;
      const skipped = summary.skipped ? `; ${counted(summary.skipped, "line")} skipped` : "";
      this.#scope.textContent = `${scope}, at ${new Date().toLocaleTimeString()}${skipped}`;
      const label = isPartial ? "Count all" : run.dataset.live ? "Count again" : "";
      this.#offer(label, () => this.ask(run, question, true));
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof StreamError)) throw error;
      this.say(sentence(error.message));
    }
  }

  /** @param {Question} question @param {any} summary */
  #draw({ draw, none }, summary) {
    const note = summary.count ? draw(summary) : "";
    if (!note) this.#clear();
    setText(this.note, note);
    setText(find(".empty", this.section), note ? "" : summary.count ? none : "No record matches.");
  }

  /** @param {string} label @param {() => void} act */
  #offer(label, act) {
    this.#button.hidden = !label;
    setText(this.#button, label);
    this.#button.onclick = act;
  }
}
