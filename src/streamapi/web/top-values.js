/** This panel shows a field's commonest values. Choosing one narrows the query to it. */

import { find, make, setText } from "./dom.js";
import { SummaryPanel } from "./summary-panel.js";
import { topTally } from "./tallies.js";
import { clipped, grouped, rounded, withBreaksShown } from "./text.js";

/** @typedef {{value: unknown, count: number, error: number, truncated?: boolean}} Entry */

const MOST_VALUES = 10;

export class TopValues {
  #list = find("#top ol");
  #panel = new SummaryPanel("#top", () => this.#list.replaceChildren());
  #onChoose;

  /** @param {(field: string, value: string) => void} onChoose */
  constructor(onChoose) {
    this.#onChoose = onChoose;
  }

  clear() {
    this.#panel.say();
    find("#top-title code").textContent = "";
  }

  refresh() {
    this.#panel.refresh();
  }

  /** @param {import("./run.js").Run} run @param {string} [field] */
  show(run, field) {
    find("#top-title code").textContent = field ?? "";
    if (field === undefined) return void this.#panel.say("There is no field to count yet.");
    this.#panel.show(run, {
      wanted: { top: [field], distinct: [field] },
      tally: run.sends(field) ? topTally(field) : undefined,
      none: `No record here has a value for ${field}.`,
      draw: ({ top, distinct }) => {
        /** @type {Entry[]} */
        const values = top[field].slice(0, MOST_VALUES);
        const { estimate, error } = distinct[field];
        // Rows are reused, so that a live count does not take the keyboard's place among them.
        values.forEach((entry, at) => this.#fill(this.#row(at), field, entry, values[0].count));
        while (this.#list.children.length > values.length) this.#list.lastChild.remove();
        return estimate ? `${error ? "≈ " : ""}${rounded(estimate)} distinct` : "";
      },
    });
  }

  /** @param {number} at @returns {HTMLButtonElement} */
  #row(at) {
    if (!this.#list.children[at]) {
      const title = "Keep only the records with this value";
      const button = make("button", { type: "button", title }, make("code"), make("span"));
      this.#list.append(make("li", {}, button));
    }
    return this.#list.children[at].firstChild;
  }

  /** @param {HTMLButtonElement} button @param {string} field @param {Entry} entry @param {number} most */
  #fill(button, field, { value, count, error, truncated }, most) {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const [label, figure] = button.children;
    label.className = text ? "" : "null";
    setText(label, withBreaksShown(clipped(truncated ? `${text}…` : text, 200)) || "empty");
    setText(figure, grouped(count) + (error ? ` ± ${grouped(error)}` : ""));
    button.disabled = Boolean(truncated);
    button.style.setProperty("--share", `${(100 * count) / most}%`);
    button.onclick = () => this.#onChoose(field, text);
  }
}
