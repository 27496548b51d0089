/** A record becomes one row of a table. */

import { grouped } from "./text.js";
import { Digits, parseRecord, textOf } from "./values.js";

/**
 * @typedef {import("./values.js").Value} Value
 * @typedef {{text: string, kind: "" | "number" | "null"}} Cell
 */

const MOST_SAMPLE_COLUMNS = 24;

/** A flat list reads better without brackets. @param {Value} value @returns {Cell} */
export function cell(value) {
  if (Array.isArray(value) && value.every(isScalar)) {
    const cells = value.map(cell);
    return { text: cells.map(({ text }) => text).join(", "), kind: cells[0]?.kind ?? "" };
  }
  const kind = value === null ? "null" : value instanceof Digits ? "number" : "";
  return { text: textOf(value), kind };
}

/** @param {Value} value */
export function isScalar(value) {
  return !(Array.isArray(value) || value instanceof Map);
}

/**
 * Yields an object's members under their dotted names.
 * @param {import("./values.js").Members} members @returns {Generator<[string, Value]>}
 */
export function* flattened(members, prefix = "") {
  for (const [key, value] of members) {
    if (value instanceof Map) yield* flattened(value, `${prefix}${key}.`);
    else yield [prefix + key, value];
  }
}

/** @param {string} line @param {string[]} [samples] Those of a variant's calls. */
export function cellsOf(line, samples) {
  const record = parseRecord(line);
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  /** @type {Map<string, Value[]>} */
  const calls = (samples && record.get("calls")) ?? new Map();
  if (samples) record.delete("calls");
  for (const [name, value] of flattened(record)) cells.set(name, cell(value));
  // A row has room for one key of the calls, which is GT wherever there is one.
  const [key, values] = [...calls][0] ?? [];
  if (!samples || !values) return cells;
  if (samples.length <= MOST_SAMPLE_COLUMNS) {
    samples.forEach((sample, at) => cells.set(`${sample}.${key}`, cell(values[at])));
  } else {
    const counts = commonest(values.map((value) => cell(value).text));
    const text = counts.map(([value, count]) => `${value} ×${grouped(count)}`).join("  ");
    cells.set(`calls.${key}`, { text, kind: "" });
  }
  return cells;
}

/** Returns each text with its count, the commonest first. @param {string[]} texts */
export function commonest(texts) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}
