/** This panel lists the dataset's fields. Choosing one asks for its top values. */

import { choice, find } from "./dom.js";
import { grouped } from "./text.js";
import { asQueried, fieldsIn, valuesIn } from "./values.js";

/** @typedef {import("./client.js").Dataset} Dataset */

const MOST_LISTED = 300;
const SAMPLED_RECORDS = 100;
// Fields that commonly have few values, and so make a telling first chart.
const TELLING = ["aircrafttype", "type", "ident", "info.VT", "info.SVTYPE", "filter", "ref"];

export class FieldList {
  /** @type {string | undefined} */
  chosen;
  /** @type {Dataset | undefined} */
  #dataset;
  #names = new Set(/** @type {string[]} */ ([]));
  #wasChosenByHand = false;
  #list = find("#fields");
  #filter = find("#field-filter");

  /** @param {() => void} onChoose */
  constructor(onChoose) {
    this.#filter.addEventListener("input", () => this.#draw());
    this.#list.addEventListener("change", (/** @type {any} */ event) => {
      this.chosen = event.target.value;
      this.#wasChosenByHand = true;
      onChoose();
    });
    const narrow = matchMedia("(width < 54rem)");
    const fold = () => (find("#field-box").open = !narrow.matches);
    narrow.addEventListener("change", fold);
    fold();
  }

  /** @param {Dataset} [dataset] */
  show(dataset) {
    find("#field-box").hidden = !dataset;
    if (!dataset) return;
    this.#dataset = dataset;
    this.#wasChosenByHand = false;
    this.chosen = undefined;
    this.#names = new Set(dataset.fields);
    this.#filter.value = "";
    this.#draw();
  }

  /** They include the parts of annotations, which a query can name within any(). */
  get names() {
    const annotations = Object.entries(this.#dataset?.annotations ?? {});
    const parts = annotations.flatMap(([name, each]) => each.map((part) => `${name}.${part}`));
    return [...new Set([...this.#names, ...parts])];
  }

  /**
   * Learns from a run's first records, and chooses a field with few values.
   * @param {import("./run.js").Run} run
   */
  meet(run) {
    const sample = run.held.entries.slice(0, SAMPLED_RECORDS);
    if (!run.dataset.contigs) for (const name of fieldsIn(sample, true)) this.#names.add(name);
    if (!this.#wasChosenByHand && !(this.chosen && run.sends(this.chosen))) {
      const sent = [...this.#names].filter((name) => run.sends(name)).slice(0, MOST_LISTED);
      const records = sample.map(({ line }) => JSON.parse(line));
      /** @param {string} name */
      const variety = (name) => {
        const { size } = new Set(records.flatMap((record) => valuesIn(record, name)));
        return size > 1 ? size : Infinity;
      };
      const telling = TELLING.filter((name) => sent.includes(name));
      const plainest = () => {
        const sizes = sent.map(variety);
        return sent[sizes.indexOf(Math.min(...sizes))];
      };
      this.chosen = telling.find((name) => variety(name) < Infinity) ?? telling[0] ?? plainest();
    }
    if (!this.#list.contains(document.activeElement)) this.#draw();
  }

  /** A feed may bring fields that its first records lacked. @param {string[]} keys */
  learn(keys) {
    const known = this.#names.size;
    // Drawing the list again would take the keyboard's place in it.
    if (this.#list.contains(document.activeElement)) return;
    for (const key of keys) this.#names.add(asQueried(key));
    if (this.#names.size > known) this.#draw();
  }

  #draw() {
    const wanted = this.#filter.value.trim().toLowerCase();
    const names = [...this.#names].filter((name) => name.toLowerCase().includes(wanted));
    const rows = names.slice(0, MOST_LISTED).map((name) => {
      const row = choice("field", name, this.#remark(name));
      find("input", row).checked = name === this.chosen;
      return row;
    });
    this.#list.replaceChildren(...rows);
    find("#field-count").textContent = grouped(this.#names.size);
    const more = names.length - rows.length;
    const none = wanted ? "No field has this in its name." : "None has been seen yet.";
    find("#fields-note").textContent = more
      ? `And ${grouped(more)} more.`
      : rows.length
        ? ""
        : none;
  }

  /** @param {string} name */
  #remark(name) {
    const { time, key, types = {} } = this.#dataset ?? {};
    if (name === time) return "time";
    if (name === key) return "key";
    return Object.hasOwn(types, name) ? types[name] : "";
  }
}
