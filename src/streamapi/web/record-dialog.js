/** This dialog shows a whole record. Its lists of objects, annotations and genotypes are tables. */

import { cell, flattened } from "./cells.js";
import { find, make } from "./dom.js";
import { genotypesOf } from "./genotypes.js";
import { grid } from "./grid.js";
import { clipped, grouped } from "./text.js";
import { parseRecord, secondsOf, textOf } from "./values.js";

/** @typedef {import("./values.js").Value} Value */

const LONGEST_VALUE = 100_000;
const MOST_COLUMNS = 200;

const dialog = find("#record");

/** @param {import("./run.js").Run} run @param {string} line @param {number} number */
export function showRecord(run, line, number) {
  const { contigs, annotations = {}, time } = run.dataset;
  const record = parseRecord(line);
  const sections = [];
  let title = `Record ${grouped(number)}`;
  if (contigs) {
    const [chrom, pos, ref, alt] = ["chrom", "pos", "ref", "alt"].map((name) => record.get(name));
    if (chrom && pos && ref && alt)
      title = `${chrom}:${textOf(pos)} ${ref} → ${alt.join(", ") || "."}`;
    if (run.dataset.samples?.length) sections.push(genotypesOf(run, line));
    record.delete("calls");
  }
  const list = make("dl", { tabIndex: 0 });
  for (const [name, value] of flattened(record)) {
    const items = Object.hasOwn(annotations, name) ? annotated(value, annotations[name]) : value;
    if (Array.isArray(items) && items.length && items.every((item) => item instanceof Map)) {
      const heading = make("h3", {}, name, " ", make("small", {}, grouped(items.length)));
      sections.push(make("section", {}, heading, tableOf(items)));
      continue;
    }
    const { text, kind } = cell(value);
    const shown = make("dd", { className: kind }, clipped(text, LONGEST_VALUE));
    const moment =
      name === time && /^[\d.]+$/.test(text) && new Date(1000 * secondsOf(text)).toJSON();
    if (moment)
      shown.append(make("small", {}, moment.replace("T", " ").replace(/(\.000)?Z/, " UTC")));
    list.append(make("dt", {}, name), shown);
  }
  find("#record-title").textContent = clipped(title, 80);
  find(".body", dialog).replaceChildren(...(contigs ? [...sections, list] : [list, ...sections]));
  dialog.showModal();
  find(".body", dialog).scrollTop = 0;
}

/**
 * Turns items such as `A|missense_variant|BRCA1` into objects.
 * @param {Value} value @param {string[]} names
 */
function annotated(value, names) {
  return (Array.isArray(value) ? value : textOf(value).split(",")).map((item) => {
    const parts = textOf(item).split("|");
    const pairs = parts.map((part, at) => /** @type {const} */ ([names[at] ?? `${at + 1}`, part]));
    return new Map(pairs.filter(([, part]) => part));
  });
}

/** @param {import("./values.js").Members[]} items */
function tableOf(items) {
  const rows = items.map((item) => new Map(flattened(item)));
  const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  // So many keys are data, and no columns.
  if (names.length > MOST_COLUMNS) return grid(["item"], items, (item) => [cell(item)]);
  return grid(names, rows, (row) =>
    names.map((name) => (row.has(name) ? cell(/** @type {Value} */ (row.get(name))) : "")),
  );
}
