/** A variant's calls are shown as a table by sample. */

import { cell, commonest } from "./cells.js";
import { StreamError } from "./client.js";
import { find, make } from "./dom.js";
import { grid } from "./grid.js";
import { counted, grouped, sentence } from "./text.js";
import { parseRecord, textOf } from "./values.js";

/** @typedef {import("./run.js").Run} Run */

const FEW_SAMPLES = 12;
const MOST_COUNTED = 8;

/**
 * Where the query left the calls out, they are fetched for this variant.
 * @param {Run} run @param {string} line
 */
export function genotypesOf(run, line) {
  const note = make("p", { className: "note" }, "Loading…");
  const section = make("section", { id: "genotypes" }, make("h3", {}, "Genotypes"), note);
  /** @param {string[]} samples @param {string} whole */
  const show = (samples, whole) =>
    note.replaceWith(...view(samples, parseRecord(whole).get("calls")));
  if (run.samples?.length) {
    show(run.samples, line);
    return section;
  }
  const closed = new AbortController();
  find("#record").addEventListener("close", () => closed.abort(), { once: true });
  fetchCalls(run, line, closed.signal).then(
    (found) => {
      if (found) show(found.samples, found.line);
      else note.textContent = "To see them, tick calls, or add chrom, pos, ref and alt to fields.";
    },
    (error) => {
      if (!(error instanceof StreamError)) throw error;
      note.textContent = sentence(error.message);
    },
  );
  return section;
}

/**
 * Gives nothing unless exactly one variant can be the one in this line.
 * @param {Run} run @param {string} line @param {AbortSignal} signal
 */
async function fetchCalls(run, line, signal) {
  const shown = JSON.parse(line);
  if (shown.chrom === undefined || shown.pos === undefined) return undefined;
  const { samples, where = [] } = run.query;
  const fields = [...["id", "ref", "alt", "end"].filter((name) => name in shown), "calls"];
  const region = `${shown.chrom}:${Math.max(1, shown.pos)}`;
  const query = { region, where: [where, `pos = ${shown.pos}`].flat(), samples, fields };
  return run.withSlot(async (onRetry) => {
    if (signal.aborted) return undefined;
    const stream = run.client.stream(run.dataset.name, query, { onRetry });
    signal.addEventListener("abort", () => stream.close());
    const lines = [];
    for await (const batch of stream) lines.push(...batch.lines);
    const same = lines.filter((each) =>
      Object.entries(JSON.parse(each)).every(
        ([name, value]) => name === "calls" || String(value) === String(shown[name]),
      ),
    );
    return same.length === 1 ? { samples: stream.start?.samples, line: same[0] } : undefined;
  });
}

/** @param {string[]} samples @param {Map<string, import("./values.js").Value[]>} calls */
function view(samples, calls = new Map()) {
  const genotypes = calls.get("GT")?.map(textOf);
  const carries = (/** @type {number} */ at) => /[1-9]/.test(genotypes?.[at] ?? "");
  const holder = make("div");
  const search = make("input", { type: "search", placeholder: "Find a sample" });
  const carriers = make("input", { type: "checkbox" });
  search.ariaLabel = search.placeholder;
  const draw = () => {
    const wanted = search.value.trim().toLowerCase();
    const rows = [...samples.keys()].filter(
      (at) => samples[at].toLowerCase().includes(wanted) && (!carriers.checked || carries(at)),
    );
    const table = grid(["sample", ...calls.keys()], rows, (at) => [
      carries(at) ? make("b", {}, samples[at]) : samples[at],
      ...[...calls.values()].map((values) => cell(values[at])),
    ]);
    holder.replaceChildren(
      rows.length ? table : make("p", { className: "note" }, "No such sample."),
    );
  };
  search.oninput = carriers.onchange = draw;
  draw();
  if (samples.length <= FEW_SAMPLES) return [holder];
  const counts = commonest(genotypes ?? []).slice(0, MOST_COUNTED);
  const figures = counts.map(([text, count]) => `${text} ×${grouped(count)}`);
  const note = make(
    "p",
    { className: "note" },
    [counted(samples.length, "sample"), ...figures].join(" · "),
  );
  const check = make(
    "label",
    { className: "check", hidden: !genotypes },
    carriers,
    "carriers only",
  );
  return [note, make("div", { className: "row" }, search, check), holder];
}
