/** One run of a query: reads its stream into the views, at a pace that leaves the page usable. */

import { StreamError } from "./client.js";
import { find } from "./dom.js";
import { Meter } from "./meter.js";
import { sentence } from "./text.js";

/**
 * @typedef {object} Views
 * @property {import("./query-form.js").QueryForm} form
 * @property {import("./field-list.js").FieldList} fields
 * @property {import("./record-table.js").RecordTable} table
 * @property {import("./position-map.js").PositionMap} map
 * @property {import("./density.js").Density} density
 * @property {import("./top-values.js").TopValues} top
 */

const MILLISECONDS_BETWEEN_DRAWS = 200;
const MILLISECONDS_BETWEEN_BREATHS = 10;

export class Run {
  #client;
  #subject;
  #views;
  #stream;
  #meter;
  #timer = 0;
  #loop = 0;
  #hasSummaries = false;
  /** @type {Promise<unknown>} */
  #lastSummary = Promise.resolve();

  /**
   * @param {import("./client.js").Client} client @param {import("./query-form.js").Dataset} dataset
   * @param {import("./client.js").Query} query @param {Views} views
   */
  constructor(client, dataset, query, views) {
    this.#client = client;
    /** @type {import("./summary-panel.js").Subject["summarise"]} */
    const summarise = (wanted, options) => {
      // One at a time, as each takes a stream slot and all the server's cores.
      const answer = this.#lastSummary.then(() => this.#fetchSummary(wanted, options));
      this.#lastSummary = answer.catch(() => {});
      return answer;
    };
    this.#subject = { dataset, query, summarise };
    this.#views = views;
    this.#meter = new Meter(query.limit);
    this.#stream = client.stream(dataset.name, query, {
      onRetry: (error) => this.#meter.setState("Reconnecting", sentence(error.message)),
    });
    const isVariant = dataset.kind === "vcf";
    const order = query.fields?.split(",").map((/** @type {string} */ name) => name.trim());
    views.form.clearError();
    views.table.reset(order && !isVariant ? order : dataset.fields, isVariant);
    views.map.reset(dataset.key);
    find("#map").hidden = !["lat", "lon"].every((name) => (order ?? dataset.fields).includes(name));
    find("#density").hidden = !find("#map").hidden || !(isVariant || dataset.time);
    this.#read();
  }

  /** Pausing closes the connection, so nothing is downloaded until the stream resumes. */
  toggle() {
    if (this.#meter.isRunning) {
      this.#pause("Nothing is being downloaded.");
    } else if (!this.#meter.isOver) {
      this.#read();
    }
  }

  stop() {
    this.#disconnect();
    this.#views.top.clear();
    this.#views.density.clear();
  }

  showTopValues() {
    this.#views.top.show(this.#subject, this.#views.fields.chosen);
  }

  /**
   * Where the user has no slot to spare, the stream lends its own, and then goes on.
   * @param {import("./client.js").Query} wanted @param {import("./client.js").CallOptions} options
   */
  async #fetchSummary(wanted, options) {
    let lentIn = -1;
    /** @type {import("./client.js").OnRetry} */
    const onRetry = (error, seconds) => {
      options.onRetry?.(error, seconds);
      if (error.code !== "user_stream_limit" || !this.#meter.isRunning || lentIn >= 0) return;
      this.#pause("Your key has no stream to spare, so this one waits for the count.");
      lentIn = this.#loop;
    };
    try {
      const { name } = this.#subject.dataset;
      return await this.#client.summary(name, wanted, { ...options, onRetry });
    } finally {
      // Unless the user has resumed or stopped it since.
      if (lentIn === this.#loop) this.#read();
    }
  }

  /** @param {string} why */
  #pause(why) {
    this.#disconnect();
    this.#meter.setState("Paused", why);
    this.#draw();
  }

  #disconnect() {
    this.#loop++;
    this.#stream.close();
    clearTimeout(this.#timer);
  }

  async #read() {
    const loop = ++this.#loop;
    const meter = this.#meter;
    let breathedAt = performance.now();
    meter.setState("Connecting");
    this.#draw();
    try {
      for await (const batch of this.#stream) {
        this.#take(batch, loop);
        // A fast server always has more ready, which would leave no turn for input or painting.
        if (performance.now() - breathedAt > MILLISECONDS_BETWEEN_BREATHS) {
          await breathe();
          breathedAt = performance.now();
        }
      }
    } catch (error) {
      if (loop === this.#loop) this.#fail(error);
    }
    if (loop === this.#loop) this.#draw();
  }

  /** @param {import("./client.js").Batch} batch @param {number} loop */
  #take(batch, loop) {
    if (loop !== this.#loop) return;
    const { table, map } = this.#views;
    const { end } = this.#stream;
    this.#meter.add(batch);
    table.add(batch.lines);
    map.add(batch.lines);
    if (end) {
      table.finish();
      const more =
        end.reason === "limit" ? "Stopped at the limit. Clear it to get everything." : "";
      this.#meter.setState("Complete", more);
    } else {
      this.#meter.setState(batch.live ? "Live" : "Streaming");
    }
    // Summaries wait for the stream, lest they take a user's only slot from it.
    if (!this.#hasSummaries && (batch.lines.length || batch.live || end)) this.#summarise(batch);
  }

  /** @param {import("./client.js").Batch} batch */
  #summarise({ lines }) {
    const { dataset } = this.#subject;
    const { density } = this.#views;
    this.#hasSummaries = true;
    this.showTopValues();
    if (dataset.kind === "vcf")
      density.showContig(this.#subject, lines[0] && JSON.parse(lines[0]).chrom);
    else if (dataset.time && !find("#density").hidden)
      density.showTimes(this.#subject, dataset.time);
  }

  /** @param {unknown} error */
  #fail(error) {
    const detail = error instanceof Error ? error.message : String(error);
    const code = error instanceof StreamError ? error.code : "";
    if (!this.#stream.start && ["bad_query", "forbidden", "too_large"].includes(code)) {
      this.#views.form.showError(detail);
      this.#meter.setState("Refused", "Mend the query, and run it again.");
    } else {
      this.#meter.setState("Failed", `The stream is incomplete: ${detail}`);
    }
  }

  #draw() {
    const { fields, table, map, density } = this.#views;
    const began = performance.now();
    if (map.hasPositions && find("#map").hidden) {
      density.clear();
      find("#map").hidden = false;
      find("#density").hidden = true;
    }
    this.#meter.draw();
    table.draw(WHY_EMPTY[this.#meter.state]);
    if (["feed", "jsonl"].includes(this.#subject.dataset.kind)) fields.learn(table.columns);
    map.draw();
    clearTimeout(this.#timer);
    // On a slow machine, drawing still takes at most a fifth of the time.
    const delay = Math.max(MILLISECONDS_BETWEEN_DRAWS, 4 * (performance.now() - began));
    if (this.#meter.isRunning) this.#timer = setTimeout(() => this.#draw(), delay);
  }
}

/** @type {Record<import("./meter.js").State, string>} */
const WHY_EMPTY = {
  Connecting: "Looking for records…",
  Streaming: "Looking for records…",
  Reconnecting: "Looking for records…",
  Live: "Nothing matches yet. New records will appear as they are written.",
  Paused: "No record came before the pause.",
  Complete: "No record matches this query.",
  Failed: "No record arrived.",
  Refused: "Records appear here once the query runs.",
};

/** Gives the browser a turn. A timer would be slowed to one a second in a hidden tab. */
function breathe() {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}
