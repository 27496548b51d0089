/** The page holds its records here, as text. The table and the summaries both read them. */

import { textsIn } from "./values.js";

/** @typedef {{line: string, key?: string}} Entry It is never changed, so what is made of it can be kept. */

const MOST_RECORDS = 100_000;
const MOST_CHARACTERS = 64 << 20;

export class Held {
  /** @type {Entry[]} */
  entries = [];
  /** This many came before the first entry. */
  dropped = 0;
  /** It grows with every change. */
  version = 0;
  #characters = 0;
  #key;
  /** @type {Map<string | undefined, number>} Each key's row, counted from the stream's start. */
  #rows = new Map();

  /** @param {string} [key] With this field, a record replaces the earlier one of its key. */
  constructor(key) {
    this.#key = key;
  }

  get total() {
    return this.dropped + this.entries.length;
  }

  get isFull() {
    return this.entries.length >= MOST_RECORDS || this.#characters >= MOST_CHARACTERS;
  }

  /** It is true if the rows are the current state of each key. */
  get isKeyed() {
    return this.#rows.size > 0;
  }

  /** @param {string[]} lines */
  add(lines) {
    for (const line of lines) {
      const key = this.#key === undefined ? undefined : textsIn(line, this.#key)[0];
      const row = this.#rows.get(key) ?? this.total;
      if (key !== undefined) this.#rows.set(key, row);
      this.#characters += line.length - (this.entries[row - this.dropped]?.line.length ?? 0);
      this.entries[row - this.dropped] = { line, key };
      this.version++;
    }
  }

  /** Drops the oldest, with some to spare so that this is seldom needed. */
  trim() {
    if (this.isFull) this.#keep(0.9);
  }

  clear() {
    this.#keep(0);
  }

  /** @param {number} share Of the room. */
  #keep(share) {
    let count = 0;
    for (const { line, key } of this.entries) {
      const left = this.entries.length - count;
      const fits = left <= share * MOST_RECORDS && this.#characters <= share * MOST_CHARACTERS;
      if (fits || (share && left === 1)) break;
      this.#characters -= line.length;
      this.#rows.delete(key);
      count++;
    }
    this.entries = this.entries.slice(count);
    this.dropped += count;
    this.version++;
  }
}
