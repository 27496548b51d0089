/**
 * This client is for browsers and Node. It imports nothing, so it can be used alone.
 *
 * Records are handed out a checkpoint at a time. What a broken connection brought after its last
 * checkpoint is dropped and asked for again, so there is no gap and no repeat.
 */

/** @import {Batch, CallOptions, Key, OnRetry, Query, Warning} from "./client.js" */

const CONTROL = '{"_stream":';
const TRANSIENT_STATUSES = [408, 429, 502, 503, 504];
// In seconds, as every time here is.
const FIRST_DELAY = 0.05;
const LONGEST_DELAY = 5;
const DEFAULT_HEARTBEAT = 15;
const LONGEST_SEARCH_SECONDS = 3600;
const PATIENCE = 60;
// An address that has never answered is more likely mistyped than restarting.
const PATIENCE_AT_FIRST = 3;

/** A request was refused, or its stream broke for good. */
export class StreamError extends Error {
  /** @param {string} code @param {string} detail */
  constructor(code, detail, { retry = false, retryAfter = 0 } = {}) {
    super(detail);
    this.name = "StreamError";
    this.code = code;
    this.retry = retry;
    this.retryAfter = retryAfter;
  }
}

export class Client {
  #transport;

  /**
   * @param {string | URL} url The server's address.
   * @param {{key?: Key, retryFor?: number, timeout?: number}} [options] `retryFor` is how long
   *   to keep trying without progress, and `timeout` how late a heartbeat may be.
   */
  constructor(url, { key = "", retryFor, timeout = 20 } = {}) {
    this.#transport = new Transport(String(url).replace(/\/+$/, ""), key, retryFor, timeout);
  }

  /** @param {CallOptions} [options] */
  async datasets(options) {
    return (await this.#document("/v1/datasets", options)).datasets;
  }

  /** @param {string} name @param {CallOptions} [options] */
  dataset(name, options) {
    return this.#document(pathOf(name), options);
  }

  /** @param {string} name @param {Query} [query] @param {CallOptions} [options] */
  summary(name, query = {}, options) {
    return this.#document(`${pathOf(name)}/summary`, options, query);
  }

  /** @param {CallOptions} [options] */
  usage(options) {
    return this.#document("/v1/usage", options);
  }

  /** @param {string} name @param {Query} [query] @param {{onRetry?: OnRetry}} [options] */
  stream(name, query = {}, { onRetry } = {}) {
    if ((query.format ?? "ndjson") !== "ndjson") {
      throw new StreamError("bad_query", "this client reads the format ndjson only");
    }
    return new Stream(this.#transport, `${pathOf(name)}/stream`, query, onRetry);
  }

  /** @param {string} path @param {CallOptions} [options] @param {Query} [body] */
  async #document(path, { signal = new AbortController().signal, onRetry, reviver } = {}, body) {
    const transport = this.#transport;
    const backoff = new Backoff(transport, onRetry);
    for (;;) {
      try {
        // A document is one line. A long summary sends blank ones first, and may end in a fault.
        for await (const lines of transport.lines(path, body, signal)) {
          const line = lines.find(Boolean);
          if (line?.startsWith(`${CONTROL}"error"`)) throw transport.faultOf(transport.parse(line));
          if (line) return transport.parse(line, reviver);
        }
        throw transport.brokeOff();
      } catch (error) {
        await backoff.wait(error, signal);
      }
    }
  }
}

/**
 * A stream yields batches. Leaving the loop disconnects, and a new loop goes on from there.
 */
class Stream {
  /** @type {string | undefined} The position after the last batch handed out. */
  cursor;
  /** @type {Record<string, any> | undefined} The first `start` record. */
  start;
  /** @type {Record<string, any> | undefined} The `end` record. Without it, there is more. */
  end;
  #transport;
  #path;
  #query;
  #onRetry;
  #delivered = 0;
  #progress = 0;
  #reading = new AbortController();

  /**
   * @param {Transport} transport @param {string} path @param {Query} query
   * @param {OnRetry} [onRetry]
   */
  constructor(transport, path, query, onRetry) {
    this.#transport = transport;
    this.#path = path;
    this.#query = { ...query };
    this.#onRetry = onRetry;
    this.cursor = query.cursor;
  }

  /** Disconnects, and ends the loop that is reading. */
  close() {
    this.#reading.abort();
  }

  /** @returns {AsyncGenerator<Batch>} */
  async *[Symbol.asyncIterator]() {
    this.close();
    const { signal } = (this.#reading = new AbortController());
    const backoff = new Backoff(this.#transport, this.#onRetry);
    const heartbeat = Number(this.#query.heartbeat) || DEFAULT_HEARTBEAT;
    let isSearchSlow = false;
    try {
      while (!this.end) {
        const askedAt = performance.now();
        try {
          if (isSearchSlow && this.#query.last != null) await this.#search(signal);
          yield* this.#connection(signal, backoff);
        } catch (error) {
          isSearchSlow ||= performance.now() - askedAt > 1000 * heartbeat;
          await backoff.wait(error, signal);
        }
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /**
   * The server is silent until it has found where `last` begins. A connection that waits for that
   * would not notice its own death, so it asks only for the cursor.
   * @param {AbortSignal} signal
   */
  async #search(signal) {
    const query = { ...this.#rest(), limit: 0, heartbeat: LONGEST_SEARCH_SECONDS };
    for await (const [line] of this.#transport.lines(this.#path, query, signal)) {
      if (line) return this.#begin(line);
    }
    throw this.#transport.brokeOff();
  }

  /** @param {AbortSignal} signal @param {Backoff} backoff @returns {AsyncGenerator<Batch>} */
  async *#connection(signal, backoff) {
    const transport = this.#transport;
    let hasStarted = false;
    let checkpoints = 0;
    let batch = emptyBatch();
    for await (const lines of transport.lines(this.#path, this.#rest(), signal)) {
      signal.throwIfAborted();
      for (const line of lines) {
        if (!hasStarted) {
          this.#begin(line);
          hasStarted = true;
          continue;
        }
        if (!line.startsWith(CONTROL)) {
          batch.lines.push(line);
          continue;
        }
        const control = transport.parse(line);
        const { _stream: kind, code, detail, cursor } = control;
        if (kind === "error") throw transport.faultOf(control);
        if (kind === "warning") batch.warnings.push({ code, detail });
        if (kind !== "checkpoint" && kind !== "end") continue;
        // A first checkpoint may come unearned, from a server that always fails at this place.
        if (++checkpoints > 1 || control.live || cursor !== this.cursor) backoff.reset();
        this.cursor = cursor;
        this.#delivered += batch.lines.length;
        this.#progress = control.reason === "complete" ? 1 : (control.progress ?? this.#progress);
        if (kind === "end") this.end = control;
        yield Object.assign(batch, { cursor, progress: this.#progress, live: !!control.live });
        if (kind === "end") return;
        signal.throwIfAborted();
        batch = emptyBatch();
      }
    }
    throw transport.brokeOff();
  }

  /** Returns the query whose reply is exactly the rest of the stream. @returns {Query} */
  #rest() {
    const { limit } = this.#query;
    const left = this.#delivered && limit != null ? limit - this.#delivered : limit;
    return { ...this.#query, cursor: this.cursor, limit: left, control: true };
  }

  /** Pins `cursor=now`, `last`, relative times and the samples. @param {string} line */
  #begin(line) {
    if (!line.startsWith(`${CONTROL}"start"`)) {
      throw this.#transport.unexpected("did not answer with a stream");
    }
    const start = this.#transport.parse(line);
    this.start ??= start;
    if (JSON.stringify(start.samples) !== JSON.stringify(this.start?.samples)) {
      const detail = "the stream now has other samples than it began with, so it cannot go on";
      throw new StreamError("terms_changed", detail);
    }
    this.cursor = start.cursor;
    delete this.#query.last;
    for (const bound of ["since", "until"]) this.#query[bound] = start[bound] ?? this.#query[bound];
  }
}

/** A transport makes HTTP requests, and turns every way that one can fail into a StreamError. */
class Transport {
  #url;
  /** @type {string | undefined} */
  #key;
  #freshKey;
  #retryFor;
  #timeout;
  #hasAnswered = false;

  /**
   * @param {string} url @param {Key} key
   * @param {number | undefined} retryFor @param {number} timeout
   */
  constructor(url, key, retryFor, timeout) {
    this.#url = url;
    if (typeof key === "function") this.#freshKey = key;
    else this.#key = checkedKey(key);
    this.#retryFor = retryFor;
    this.#timeout = timeout;
  }

  get patience() {
    return this.#retryFor ?? (this.#hasAnswered ? PATIENCE : PATIENCE_AT_FIRST);
  }

  /**
   * The end of a token is a passing fault, where another can be had.
   * @param {{code: string, detail: string, retry: boolean}} record
   */
  faultOf({ code, detail, retry }) {
    const renews = code === "unauthorized" && !!this.#freshKey;
    if (renews) this.#key = undefined;
    return new StreamError(code, detail, { retry: retry || renews });
  }

  /**
   * @param {string} path @param {Query | undefined} query @param {AbortSignal} [signal]
   * @returns {Promise<Response>}
   */
  async #open(path, query, signal) {
    const isFresh = this.#key === undefined;
    const key = (this.#key ??= checkedToken(await this.#freshKey?.()));
    const headers = new Headers(key ? { Authorization: `Bearer ${key}` } : {});
    if (query) headers.set("Content-Type", "application/json");
    const body = query && JSON.stringify(query);
    const method = query ? "POST" : "GET";
    // Redirects are not followed, so the key goes nowhere else.
    const request = new Request(this.#url + path, { method, headers, body, redirect: "manual" });
    const response = await this.#guard(fetch(request, { signal }));
    this.#hasAnswered = true;
    if (response.ok) return response;
    // A browser hides a redirect's status, and Node does not.
    if (response.status < 400) throw this.unexpected("redirects elsewhere");
    // A refusal that is cut short is asked for again; one that is not JSON is a proxy's.
    const text = await this.#guard(response.text());
    if (response.status === 401 && this.#freshKey && !isFresh) {
      this.#key = undefined;
      return this.#open(path, query, signal);
    }
    const problem = await new Response(text).json().catch(() => null);
    const detail = problem?.detail ?? `${this.#url} answered ${response.status}`;
    throw new StreamError(problem?.code ?? "unavailable", detail, {
      // A spent quota may take a month to pass.
      retry: TRANSIENT_STATUSES.includes(response.status) && problem?.code !== "quota",
      retryAfter: Number(response.headers.get("Retry-After")) || 0,
    });
  }

  /**
   * Yields the whole lines of a reply, as they arrive. A torn last line is dropped.
   * @param {string} path @param {Query | undefined} query @param {AbortSignal} signal
   */
  async *lines(path, query, signal) {
    const heartbeat = Number(query?.heartbeat) || DEFAULT_HEARTBEAT;
    const connection = new AbortController();
    /**
     * The clock runs only while the server is awaited.
     * @type {<T>(step: Promise<T>) => Promise<T>}
     */
    const timed = (step) => {
      const timer = setTimeout(() => connection.abort(), 1000 * (heartbeat + this.#timeout));
      return step.finally(() => clearTimeout(timer));
    };
    try {
      const either = AbortSignal.any([signal, connection.signal]);
      const reader = (await timed(this.#open(path, query, either))).body?.getReader();
      const decoder = new TextDecoder();
      let torn = "";
      while (reader) {
        const { done, value } = await timed(this.#guard(reader.read()));
        if (done) return;
        const lines = decoder.decode(value, { stream: true }).split("\n");
        lines[0] = torn + lines[0];
        torn = lines.pop() ?? "";
        yield lines;
      }
    } finally {
      connection.abort();
    }
  }

  /** @template T @param {Promise<T>} step */
  #guard(step) {
    return step.catch(() => Promise.reject(this.brokeOff()));
  }

  /** @param {string} text @param {any} [reviver] */
  parse(text, reviver) {
    try {
      return JSON.parse(text, reviver);
    } catch {
      throw this.unexpected("sent something that is not JSON");
    }
  }

  brokeOff() {
    // A browser does not tell a page that its origin was refused.
    const page = globalThis.location;
    const isForeign = page && new URL(this.#url, page.href).origin !== page.origin;
    const origins = isForeign ? ", and is this page in its cors_origins" : "";
    const hint = this.#hasAnswered ? "" : `; is the server up${origins}?`;
    const detail = `the connection to ${this.#url} failed${hint}`;
    return new StreamError("unavailable", detail, { retry: true });
  }

  /** @param {string} what */
  unexpected(what) {
    return new StreamError("unavailable", `${this.#url} ${what}; is the URL right?`);
  }
}

/** Spaces out attempts. Its clock runs from the first failure since the last progress. */
class Backoff {
  #transport;
  #onRetry;
  #delay = FIRST_DELAY;
  #failingSince = Infinity;

  /** @param {Transport} transport @param {OnRetry} [onRetry] */
  constructor(transport, onRetry) {
    this.#transport = transport;
    this.#onRetry = onRetry;
  }

  reset() {
    this.#delay = FIRST_DELAY;
    this.#failingSince = Infinity;
  }

  /**
   * Throws if there is to be no next attempt.
   * @param {unknown} error @param {AbortSignal} [signal]
   */
  async wait(error, signal) {
    signal?.throwIfAborted();
    if (!(error instanceof StreamError && error.retry)) throw error;
    const now = performance.now() / 1000;
    this.#failingSince = Math.min(this.#failingSince, now);
    const left = this.#transport.patience - (now - this.#failingSince);
    if (error.retryAfter >= left) throw error;
    // Jitter keeps the clients of a restarted server from all returning at once.
    const seconds = Math.min(error.retryAfter + (this.#delay * (1 + Math.random())) / 2, left);
    this.#delay = Math.min(2 * this.#delay, LONGEST_DELAY);
    this.#onRetry?.(error, seconds);
    signal?.throwIfAborted();
    await new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve(undefined);
      };
      const timer = setTimeout(wake, 1000 * seconds);
      signal?.addEventListener("abort", wake);
    });
    signal?.throwIfAborted();
  }
}

/** @param {string} dataset */
function pathOf(dataset) {
  return `/v1/datasets/${encodeURIComponent(dataset)}`;
}

/** @param {string} key */
function checkedKey(key) {
  if (/[^ -~]/.test(key.trim())) {
    throw new StreamError("unauthorized", "the API key holds a character that is not ASCII");
  }
  return key.trim();
}

/**
 * With no key, a stream would go on under the anonymous user's grant, and miss records.
 * @param {unknown} token
 */
function checkedToken(token) {
  if (typeof token === "string" && token.trim()) return checkedKey(token);
  throw new StreamError("unauthorized", "the key function must return a token, as text");
}

function emptyBatch() {
  /** @type {Record<string, any>[] | undefined} */
  let records;
  return {
    lines: /** @type {string[]} */ ([]),
    warnings: /** @type {Warning[]} */ ([]),
    get records() {
      return (records ??= this.lines.map((line) => JSON.parse(line)));
    },
  };
}
