/** A run reads a query's stream into the views, at a pace that leaves the page usable. */

import { StreamError } from "./client.js";
import { find } from "./dom.js";
import { Held } from "./held.js";
import { Meter } from "./meter.js";
import { yieldToBrowser, shouldYield } from "./pace.js";
import { namesIn, sentence } from "./text.js";

/**
 * @typedef {import("./client.js").Query} Query
 * @typedef {object} Views
 * @property {import("./query-form.js").QueryForm} form
 * @property {import("./field-list.js").FieldList} fields
 * @property {import("./record-table.js").RecordTable} table
 * @property {import("./position-map.js").PositionMap} map
 * @property {import("./density.js").Density} density
 * @property {import("./top-values.js").TopValues} top
 * @property {(message: string) => void} askForKey
 * @property {() => void} runAgain
 */

const MILLISECONDS_BETWEEN_DRAWS = 200;
// After these, the same cursor may work again.
const PASSING_FAULTS = ["unavailable", "internal", "quota"];

export class Run {
  #views;
  #stream;
  #meter;
  #timer = 0;
  #loop = 0;
  #hasSummaries = false;
  /** @type {Promise<unknown>} */
  #lastRequest = Promise.resolve();
  /** The meter's button calls this while the stream stands still. */
  #goOn = () => {};
  /** @type {string[] | undefined} */
  #fields;
  /** @type {Record<string, any> | undefined} */
  #firstStart;
  /** @type {(isAccepted: boolean) => void} */
  #answer = () => {};
  /** @type {Promise<boolean>} Whether the server took the query, once that is known. */
  answered = new Promise((resolve) => (this.#answer = resolve));

  /**
   * @param {import("./client.js").Client} client @param {import("./client.js").Dataset} dataset
   * @param {Query} query @param {Views} views
   */
  constructor(client, dataset, query, views) {
    this.client = client;
    this.dataset = dataset;
    this.query = query;
    this.held = new Held(query.latest ? dataset.key : undefined);
    this.#fields = typeof query.fields === "string" ? namesIn(query.fields) : query.fields;
    this.#views = views;
    this.#meter = new Meter(query.limit);
    this.#stream = this.#open(query);
    views.form.messages.clear();
    views.table.reset(this.held, this.#rolls);
    views.map.reset(dataset, this.#rolls);
    const names = this.#fields ?? dataset.fields;
    find("#map").hidden = !(names.includes("lat") && names.includes("lon"));
    find("#density").hidden = !find("#map").hidden || !(dataset.contigs || dataset.time);
    this.#read();
  }

  get isRunning() {
    return this.#meter.isRunning;
  }

  /** It is true if records match that the table does not hold, and is not about to. */
  get hasMore() {
    const isWhole = this.#stream.end?.reason === "complete" || this.isRunning;
    return this.held.dropped > 0 || !isWhole;
  }

  /** It is the query's, or more once more have been asked for. */
  get limit() {
    return this.#meter.limit;
  }

  /** @returns {string[] | undefined} Those of the calls, for variants. */
  get samples() {
    return this.#stream.start?.samples;
  }

  /** Returns the query from the same start as this run had, however much later it is asked. */
  get pinned() {
    const { follow, speed, last, ...query } = this.query;
    const { cursor, since, until } = this.#firstStart ?? this.#stream.start ?? {};
    if (!cursor) return { ...query, last };
    return { ...query, since, until, cursor: query.cursor || last != null ? cursor : undefined };
  }

  /** Tells whether the records have this field, if the data does. @param {string} field */
  sends(field) {
    if (this.query.calls === false && field.startsWith("calls.")) return false;
    // A part of an annotation is no member of the record.
    if (this.dataset.contigs && /^info\.(CSQ|ANN|BCSQ)\./.test(field)) return false;
    return this.#fields?.some((name) => `${field}.`.startsWith(`${name}.`)) ?? true;
  }

  /** Pausing closes the connection, so nothing is downloaded until the stream resumes. */
  toggle() {
    if (this.#meter.state === "Pausing") this.#meter.setState("Connecting");
    else if (!this.isRunning) this.#goOn();
    // Until the server has said where "now" is, there is no place to go on from.
    else if (this.dataset.live && !this.#stream.start) this.#meter.setState("Pausing", PAUSING);
    else this.#pause(PAUSED);
  }

  stop() {
    this.#disconnect();
    this.#views.top.clear();
    this.#views.density.clear();
  }

  showTopValues() {
    if (this.#hasSummaries) this.#views.top.show(this, this.#views.fields.chosen);
  }

  /** @param {Query} wanted @param {import("./client.js").CallOptions} options */
  summarise(wanted, options) {
    return this.withSlot((onRetry) => {
      /** @type {import("./client.js").OnRetry} */
      const both = (...news) => [options.onRetry, onRetry].forEach((each) => each?.(...news));
      const query = { ...this.pinned, fields: undefined, ...wanted };
      return this.client.summary(this.dataset.name, query, { ...options, onRetry: both });
    });
  }

  /**
   * Makes one further request at a time. Where the user has no slot to spare for it, the stream
   * lends its own, and then goes on.
   * @template T @param {(onRetry: import("./client.js").OnRetry) => Promise<T>} request
   */
  withSlot(request) {
    let lentIn = -1;
    /** @type {import("./client.js").OnRetry} */
    const onRetry = ({ code }) => {
      if (code === "user_stream_limit" && lentIn < 0 && this.giveUpSlot()) lentIn = this.#loop;
    };
    const answer = this.#lastRequest
      .then(() => request(onRetry))
      // Unless the user has resumed or stopped it since.
      .finally(() => lentIn === this.#loop && void this.#read());
    this.#lastRequest = answer.catch(() => {});
    return answer;
  }

  /** @returns {boolean} Whether the stream had one. */
  giveUpSlot() {
    if (!this.isRunning || !this.#stream.start) return false;
    this.#pause("Your key has no stream to spare, so this one waits.");
    return true;
  }

  /** It is true if it is watched as it goes, so that old records give way to new ones. */
  get #rolls() {
    return Boolean(this.query.follow || this.query.speed);
  }

  /** @param {Query} query */
  #open(query) {
    return this.client.stream(this.dataset.name, query, {
      onRetry: (error) => {
        if (this.#meter.state === "Pausing") return;
        this.#meter.setState("Reconnecting", sentence(error.message));
      },
    });
  }

  /** @param {string} why @param {string} [action] */
  #pause(why, action) {
    this.#disconnect();
    this.#answer(true);
    this.#goOn = () => this.#read();
    this.#meter.setState("Paused", why, action);
    this.#draw();
  }

  #disconnect() {
    this.#loop++;
    this.#stream.close();
    clearTimeout(this.#timer);
  }

  async #read() {
    const loop = ++this.#loop;
    if (this.held.isFull && !this.#rolls) this.held.clear();
    this.#meter.setState("Connecting");
    this.#draw();
    try {
      for await (const batch of this.#stream) {
        if (loop === this.#loop) this.#take(batch);
        // A fast server always has more ready, which would leave no turn for input or painting.
        if (shouldYield()) await yieldToBrowser();
      }
    } catch (error) {
      if (loop === this.#loop) this.#fail(error);
    }
    if (loop === this.#loop) this.#draw();
  }

  /** @param {import("./client.js").Batch} batch */
  #take(batch) {
    const { form, table, map } = this.#views;
    const { start, end } = this.#stream;
    if (!this.#firstStart) {
      this.#firstStart = start;
      table.arrange({ order: this.#columnOrder(), samples: this.samples });
    }
    batch.warnings = batch.warnings.filter((warning) => !form.messages.warn(warning));
    this.#meter.add(batch);
    this.held.add(batch.lines);
    if (this.#rolls) this.held.trim();
    map.add(batch.lines);
    this.#answer(true);
    if (end) this.#finish(end.reason === "limit");
    else if (this.#meter.state === "Pausing") this.#pause(PAUSED);
    else if (this.held.isFull && !this.#rolls) this.#pause(FULL, "Next");
    else this.#meter.setState(batch.live ? "Live" : "Streaming");
    // Summaries wait for the stream, lest they take a user's only slot from it.
    if (!this.#hasSummaries && (batch.lines.length || batch.live || end)) this.#showSummaries();
  }

  /** @param {boolean} isAtLimit */
  #finish(isAtLimit) {
    const { limit } = this.query;
    this.#goOn = () => {};
    if (!isAtLimit || !limit) return this.#meter.setState("Complete");
    this.#meter.setState("Complete", "Stopped at the limit. Save gives them all.", "More");
    this.#goOn = () => {
      const { follow, speed } = this.query;
      this.#stream = this.#open({ ...this.pinned, follow, speed, cursor: this.#stream.cursor });
      this.#meter.limit = this.#meter.count + limit;
      this.#hasSummaries = false;
      this.#read();
    };
  }

  /** A variant's calls come before its many INFO keys. */
  #columnOrder() {
    const { fields, contigs } = this.dataset;
    if (!contigs) return this.#fields ?? fields;
    const site = fields.filter((name) => !name.includes("."));
    return [...site, "calls", ...(this.samples ?? []), "info"];
  }

  #showSummaries() {
    const { contigs, time } = this.dataset;
    const { density } = this.#views;
    this.#hasSummaries = true;
    this.#views.fields.meet(this);
    this.showTopValues();
    if (contigs) density.showVariants(this);
    else if (time && !find("#density").hidden) density.showTimes(this, time);
  }

  /** @param {unknown} error */
  #fail(error) {
    if (!(error instanceof StreamError)) throw error;
    const { code, message } = error;
    const meter = this.#meter;
    this.#answer(Boolean(this.#stream.start));
    if (code === "unauthorized") return this.#views.askForKey(sentence(message));
    if (!this.#stream.start && ["bad_query", "forbidden", "too_large"].includes(code)) {
      this.#views.form.messages.refuse(message);
      this.#goOn = () => {};
      return meter.setState("Refused", "Mend the query, and run it again.");
    }
    const isPassing = PASSING_FAULTS.includes(code);
    this.#goOn = isPassing ? () => this.#read() : this.#views.runAgain;
    const detail = sentence(`the stream is incomplete: ${message}`);
    meter.setState("Failed", detail, isPassing ? "Retry" : "Start again");
  }

  #draw() {
    if (this.#meter.state === "Pausing" && this.#stream.start) return this.#pause(PAUSED);
    const { fields, table, map, density, top } = this.#views;
    const began = performance.now();
    if (map.hasPositions && find("#map").hidden) {
      density.clear();
      find("#map").hidden = false;
      find("#density").hidden = true;
    }
    this.#meter.draw();
    table.draw(WHY_EMPTY[this.#meter.state] ?? "Looking for records…");
    if (!this.dataset.contigs) fields.learn(table.columns);
    map.draw();
    top.refresh();
    density.refresh();
    clearTimeout(this.#timer);
    // On a slow machine, drawing still takes at most a fifth of the time.
    const delay = Math.max(MILLISECONDS_BETWEEN_DRAWS, 4 * (performance.now() - began));
    if (this.isRunning) this.#timer = window.setTimeout(() => this.#draw(), delay);
  }
}

const PAUSED = "Nothing is being downloaded.";
const PAUSING = "Waiting for the server to mark the place, so that nothing is missed.";
const FULL = "The table is full. Next replaces these records, and Save gives them all.";

/** @type {Partial<Record<import("./meter.js").State, string>>} */
const WHY_EMPTY = {
  Live: "Nothing matches yet. New records will appear as they are written.",
  Paused: "No record came before the pause.",
  Complete: "No record matches this query.",
  Failed: "No record arrived.",
  Refused: "Records appear here once the query runs.",
};
