/** The query's inputs, each named for its parameter, and the server's objections beside them. */

import { find } from "./dom.js";
import { expressionWord, grouped, sentence } from "./text.js";

/**
 * @typedef {import("./client.js").Query} Query
 * @typedef {object} Dataset As /v1/datasets/{name} describes it.
 * @property {string} name
 * @property {"feed" | "jsonl" | "parquet" | "table" | "vcf"} kind
 * @property {boolean} live
 * @property {string[]} fields
 * @property {Record<string, string>} [types]
 * @property {string} [time]
 * @property {string} [key]
 * @property {string} [topic]
 * @property {string[]} [contigs]
 * @property {string[]} [samples]
 */

// So that choosing a dataset does not download all of it.
const FIRST_LIMIT = 10_000;
const MOST_SAMPLES_AT_FIRST = 50;
const NUMERIC = ["limit", "every", "speed"];

export class QueryForm {
  #form = find("#query");
  #error = find("#query-error");
  /** @type {HTMLInputElement[]} Those that the dataset has a use for. */
  #inputs = [];

  /** @param {() => void} onRun */
  constructor(onRun) {
    this.#form.addEventListener("submit", (/** @type {Event} */ event) => {
      event.preventDefault();
      onRun();
    });
    this.#form.addEventListener("input", () => this.clearError());
  }

  /** Offers what this dataset supports, filled in for a first look. @param {Dataset} dataset */
  offer({ kind, live, time, key, topic, fields, contigs = [], samples = [] }) {
    /** @type {Record<string, unknown>} */
    const supported = {
      region: kind === "vcf",
      samples: samples.length,
      calls: samples.length,
      topics: topic,
      since: time,
      until: time,
      speed: time,
      every: time && key,
      cursor: live,
      follow: live,
    };
    this.#form.reset();
    this.#inputs = [];
    for (const input of this.#form.querySelectorAll("input")) {
      input.parentElement.hidden = input.name in supported && !supported[input.name];
      if (!input.parentElement.hidden) this.#inputs.push(input);
    }
    const { elements } = this.#form;
    elements.where.placeholder = example(kind, fields);
    elements.region.placeholder = `all, or as in ${contigs[0] ?? 22}:100-200`;
    elements.samples.placeholder = `all ${grouped(samples.length)}, or as in ${samples[0]}`;
    const start = time ? { since: "-5m" } : { cursor: "now" };
    this.set(live ? { ...start, follow: true } : { limit: FIRST_LIMIT });
    this.set({ calls: samples.length <= MOST_SAMPLES_AT_FIRST });
  }

  /** @param {Query} values */
  set(values) {
    for (const input of this.#inputs.filter(({ name }) => name in values)) {
      if (input.type === "checkbox") input.checked = Boolean(values[input.name]);
      else input.value = values[input.name];
    }
  }

  /** Narrows `where` to one value of a field. @param {string} field @param {string} value */
  require(field, value) {
    const test = `${expressionWord(field)} = ${expressionWord(value)}`;
    const { where } = this.read();
    if (where === test || where?.endsWith(` and ${test}`)) return;
    const before = /\bor\b/i.test(where ?? "") ? `(${where})` : where;
    this.set({ where: where ? `${before} and ${test}` : test });
  }

  /** What differs from the server's defaults. @returns {Query} */
  read() {
    /** @type {Query} */
    const query = {};
    for (const { name, type, checked, value } of this.#inputs) {
      const text = value.trim().toWellFormed();
      if (type !== "checkbox") {
        if (text) query[name] = typed(name, text);
      } else if (name === "calls") {
        if (!checked) query.calls = false;
      } else if (checked) {
        query[name] = name === "cursor" ? "now" : true;
      }
    }
    return query;
  }

  /** Marks the input at fault, and selects the place in it. @param {string} detail */
  showError(detail) {
    const { input, start, end } = this.#culprit(detail);
    this.#error.textContent = input && detail.startsWith(input.name) ? detail : sentence(detail);
    if (!input) return;
    input.setAttribute("aria-invalid", "true");
    input.setAttribute("aria-describedby", this.#error.id);
    input.closest(".row")?.after(this.#error);
    input.focus();
    if (input.type !== "checkbox") input.setSelectionRange(start, end);
  }

  clearError() {
    this.#error.textContent = "";
    this.#form.append(this.#error);
    for (const input of this.#form.querySelectorAll("[aria-invalid]")) {
      input.removeAttribute("aria-invalid");
      input.removeAttribute("aria-describedby");
    }
  }

  /**
   * A message begins with its parameter, or else quotes the name that is wrong.
   * @param {string} detail
   */
  #culprit(detail) {
    const quoted = detail.match(/(['"])(.+?)\1/)?.[2];
    const input =
      this.#inputs.find(({ name }) => name === detail.match(/^\w+/)?.[0]) ??
      this.#inputs.find(({ value }) => quoted && value.includes(quoted));
    const text = input?.value ?? "";
    const column = detail.match(/\(column (\d+)\)[^()]*$/)?.[1];
    if (column) {
      // The server counts code points, in the trimmed text.
      const indent = text.length - text.trimStart().length;
      const start = [...text].slice(0, indent + Number(column) - 1).join("").length;
      return { input, start, end: start + text.slice(start).search(/\s|$/) };
    }
    const start = quoted ? text.indexOf(quoted) : -1;
    if (quoted && start >= 0) return { input, start, end: start + quoted.length };
    return { input, start: text.length, end: text.length };
  }
}

/** @param {string} name @param {string} text */
function typed(name, text) {
  if (name === "region" && /\s/.test(text)) return text.split(/\s+/);
  return NUMERIC.includes(name) && /^\d{1,15}(\.\d+)?$/.test(text) ? Number(text) : text;
}

/** @param {string} kind @param {string[]} fields */
function example(kind, fields) {
  if (kind === "vcf") return "info.AF > 0.01 and filter = PASS";
  if (fields.includes("alt") && fields.includes("ident")) return "alt > 30000 and ident ~ UAL*";
  const [first = "id", second = "name"] = fields.map(expressionWord);
  return `has(${first}) and ${second} ~ "A*"`;
}
