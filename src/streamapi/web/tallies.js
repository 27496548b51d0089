/** A tally summarises the records that the page holds, in the shape of the server's summaries. */

import { commonest } from "./cells.js";
import { yieldToBrowser, shouldYield } from "./pace.js";
import { textsIn } from "./values.js";

/**
 * @typedef {import("./held.js").Entry} Entry
 * @typedef {(entries: Entry[], signal: AbortSignal) => Promise<any>} Tally It gives nothing where
 *   only the server can tell.
 */

const MOST_BINS = 200;
const MOST_VALUES = 20;
export const NUMBER_WIDTHS = Array.from({ length: 16 }, (_, n) => [10 ** n, 5 * 10 ** n]).flat();
export const TIME_WIDTHS = [1, 5, 15, 60, 300, 900, 3600, 21_600].concat(
  NUMBER_WIDTHS.map((days) => days * 86_400),
);

/**
 * Maps entries, and parses each only the first time.
 * @template T @param {(line: string) => T} read
 * @returns {(entries: Entry[], signal: AbortSignal) => Promise<T[]>}
 */
function remembering(read) {
  const known = new WeakMap();
  return async (entries, signal) => {
    const results = [];
    for (const entry of entries) {
      if (!known.has(entry)) {
        known.set(entry, read(entry.line));
        if (shouldYield()) await yieldToBrowser();
        signal.throwIfAborted();
      }
      results.push(known.get(entry));
    }
    return results;
  };
}

/** @param {string} field @returns {Tally} */
export function topTally(field) {
  const read = remembering((line) => commonest(textsIn(line, field)));
  return async (entries, signal) => {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const pairs of await read(entries, signal)) {
      for (const [text, count] of pairs) counts.set(text, (counts.get(text) ?? 0) + count);
    }
    const top = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_VALUES);
    return {
      count: entries.length,
      top: { [field]: top.map(([value, count]) => ({ value, count, error: 0 })) },
      distinct: { [field]: { estimate: counts.size, error: 0 } },
    };
  };
}

/**
 * @param {string} field @param {number[]} widths
 * @param {(record: any) => number | undefined} place Nothing leaves the record out, and NaN says
 *   that the page cannot read its value.
 * @returns {Tally}
 */
export function histogramTally(field, widths, place) {
  const read = remembering((line) => place(JSON.parse(line)));
  return async (entries, signal) => {
    const places = (await read(entries, signal)).filter((at) => at !== undefined);
    if (places.some(Number.isNaN)) return undefined;
    const least = places.reduce((a, b) => Math.min(a, b), Infinity);
    const most = places.reduce((a, b) => Math.max(a, b), -Infinity);
    const width = widths.find((each) => (most - least) / each < MOST_BINS) ?? most - least;
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const at of places) {
      const start = Math.floor(at / width) * width;
      counts.set(start, (counts.get(start) ?? 0) + 1);
    }
    const bins = [...counts].map(([start, count]) => ({ start, count }));
    bins.sort((a, b) => a.start - b.start);
    return { count: places.length, histogram: { [field]: { width, bins } } };
  };
}
