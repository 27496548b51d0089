/** What the panels that draw a summary share: one request at a time, and its waits and faults. */

import { StreamError } from "./client.js";
import { find, make } from "./dom.js";
import { counted, sentence } from "./text.js";

/**
 * @typedef {object} Subject What is being looked at.
 * @property {(query: import("./client.js").Query, options: import("./client.js").CallOptions) =>
 *   Promise<any>} summarise
 * @property {import("./query-form.js").Dataset} dataset
 * @property {import("./client.js").Query} query
 */

// A summary covers what the filters match, however much of it is downloaded.
const FILTERS = ["where", "topics", "since", "until", "every", "region"];
// So that a look at a dataset does not have the server read all of it. A variant may be very wide.
const FIRST_RECORDS = { variants: 100_000, others: 1_000_000 };

/** @param {string} key @param {unknown} value @param {{source: string}} context */
function keepDigitsOfValues(key, value, { source }) {
  return key === "value" && typeof value === "number" ? source : value;
}

export class SummaryPanel {
  #request = new AbortController();
  #clear;
  #all = make("button", { type: "button", hidden: true, title: "Read every match" }, "Count all");

  /** @param {string} selector @param {() => void} clear Removes what was drawn. */
  constructor(selector, clear) {
    this.section = find(selector);
    this.note = find(".note", this.section);
    this.note.after(this.#all);
    this.#clear = clear;
  }

  /** Shows a message in place of a picture. Leaving a request stops the server's pass. */
  say(message = "") {
    this.#request.abort();
    this.#clear();
    this.note.textContent = "";
    this.#all.hidden = true;
    find(".empty", this.section).textContent = message;
  }

  /**
   * @param {Subject} subject @param {import("./client.js").Query} wanted
   * @param {(summary: any, isPartial: boolean) => void} draw
   */
  async load(subject, wanted, draw, coversAll = false) {
    const { summarise, dataset, query } = subject;
    const limit = coversAll ? undefined : FIRST_RECORDS[dataset.kind === "vcf" ? "variants" : "others"];
    this.say("Counting…");
    const { signal } = (this.#request = new AbortController());
    const filters = Object.fromEntries(FILTERS.map((name) => [name, query[name]]));
    /** @type {import("./client.js").OnRetry} */
    const onRetry = (error) => {
      find(".empty", this.section).textContent = `Waiting: ${error.message}.`;
    };
    try {
      const options = { signal, onRetry, reviver: keepDigitsOfValues };
      const summary = await summarise({ ...filters, ...wanted, limit }, options);
      if (signal.aborted) return;
      this.say(summary.count ? "" : "No record matches.");
      const isPartial = summary.count === limit;
      if (summary.count) draw(summary, isPartial);
      this.#all.hidden = !isPartial;
      this.#all.onclick = () => this.load(subject, wanted, draw, true);
      if (summary.skipped) this.note.append(`; ${counted(summary.skipped, "line")} skipped`);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof StreamError)) throw error;
      this.say(sentence(error.message));
    }
  }
}
