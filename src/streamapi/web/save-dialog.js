/**
 * Saves a result. A form posts the key and the query, so the browser's own download writes the
 * reply to disk whatever its size, and no URL holds the key.
 */

import { find, setText } from "./dom.js";
import { clipped, counted, grouped, sentence } from "./text.js";
import { fieldsIn } from "./values.js";

/** @typedef {import("./run.js").Run} Run */

const ATTEMPTS_FOR_A_SLOT = 5;
const MILLISECONDS_FOR_A_SLOT = 500;

const dialog = find("#save");
const choices = find("#save-choices");
const status = find("[role=status]", dialog);
const poster = find("#save-request");
const frame = find("iframe");

/** @param {Run} run @param {string} key */
export function showSave(run, key) {
  const { format, limited, skips } = choices.elements;
  const { dataset, query } = run;
  const columns = columnsFor(run);
  find("[value=vcf]", choices).parentElement.hidden = !dataset.contigs;
  if (format.value === "vcf" && !dataset.contigs) format.value = "csv";
  limited.parentElement.hidden = query.limit === undefined;
  limited.checked = skips.checked = false;
  setText(limited.nextElementSibling, `Only the first ${grouped(query.limit ?? 0)} records`);

  choices.onchange = () => {
    const notes = [];
    if (dataset.live)
      notes.push(
        `The file holds ${query.latest ? "each key's latest record" : "what has come"} up to now.`,
      );
    if (format.value === "csv" && columns) {
      const listed = `${counted(columns.length, "field")} seen so far (${clipped(columns.join(", "), 90)})`;
      notes.push(`Its columns are the ${listed}. Name others in fields.`);
    }
    if (query.calls === false) notes.push("It has no genotypes, as calls is not ticked.");
    report(notes.join(" "));
  };
  choices.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    post(run, key, {
      ...run.pinned,
      format: format.value,
      fields: (format.value === "csv" && columns) || query.fields,
      limit: limited.checked ? query.limit : undefined,
      control: false,
      on_error: skips.checked ? "skip" : "abort",
    });
  };
  choices.onchange();
  dialog.showModal();
}

/** A CSV needs its columns named where no header does so. @param {Run} run */
function columnsFor({ dataset, query, held }) {
  if (query.fields || !["feed", "jsonl"].includes(dataset.kind)) return undefined;
  const seen = fieldsIn(held.entries, false);
  // An object is saved as its members.
  const spread = dataset.fields.flatMap((name) => {
    const members = seen.filter((each) => each.startsWith(`${name}.`));
    return dataset.kind === "jsonl" && members.length ? members : name;
  });
  return [...new Set([...spread, ...seen])];
}

/** @param {Run} run @param {string} key @param {import("./client.js").Query} query */
function post(run, key, query, attempt = 1) {
  // A download loads nothing into the frame, so what does load is a refusal.
  frame.onload = () => {
    const text = frame.contentDocument?.querySelector("pre")?.textContent ?? "";
    const [, code, detail = "the server could not be reached"] = text.match(/^(\w+): (.*)/s) ?? [];
    if (code === "user_stream_limit" && attempt < ATTEMPTS_FOR_A_SLOT) {
      run.giveUpSlot();
      setTimeout(() => post(run, key, query, attempt + 1), MILLISECONDS_FOR_A_SLOT);
    } else {
      report(sentence(`nothing was saved: ${detail}`), true);
      if (!dialog.open) dialog.showModal();
    }
  };
  poster.action = `v1/datasets/${encodeURIComponent(run.dataset.name)}/download`;
  poster.elements.query.value = JSON.stringify(query);
  poster.elements.key.value = key;
  poster.submit();
  poster.elements.key.value = "";
  report(
    "The file is going to your browser's downloads, which mark it as failed if any of it is missing.",
  );
}

/** @param {string} text */
function report(text, isError = false) {
  status.className = isError ? "error" : "note";
  status.textContent = text;
}
