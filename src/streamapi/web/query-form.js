/** Each of the query's inputs is named for its parameter. */

import { Completion, inExpression, inList } from "./completion.js";
import { find, setText } from "./dom.js";
import { QueryMessages } from "./query-messages.js";
import { expressionWord, grouped, namesIn, withBreaksRestored, withBreaksShown } from "./text.js";

/**
 * @typedef {import("./client.js").Query} Query
 * @typedef {import("./client.js").Dataset} Dataset
 */

const NUMERIC = ["limit", "last", "every", "speed"];
const LISTS = ["fields", "samples"];

export class QueryForm {
  #form = find("#query");
  /** @type {HTMLInputElement[]} Those that the dataset has a use for. */
  #inputs = [];
  /** @type {string[]} */
  #samples = [];
  #submitted = "";
  messages = new QueryMessages(() => this.#inputs);

  /** @param {() => void} onRun @param {() => string[]} fieldNames */
  constructor(onRun, fieldNames) {
    const { where, fields, samples } = this.#form.elements;
    new Completion(where, (before) => inExpression(before, fieldNames()));
    new Completion(fields, (before) => inList(before, fieldNames()));
    new Completion(samples, (before) => inList(before, this.#samples));
    this.#form.addEventListener("submit", (/** @type {Event} */ event) => {
      event.preventDefault();
      onRun();
    });
    this.#form.addEventListener("input", (/** @type {any} */ { target }) => {
      if (target === samples && samples.value) this.set({ calls: true });
      if (target.name === "until" && target.value) this.set({ follow: false });
      this.messages.clear();
      find("#edited").hidden = !this.isEdited;
    });
    const toggle = find("#show-options");
    toggle.addEventListener("click", () => {
      toggle.ariaExpanded = String(toggle.ariaExpanded !== "true");
    });
  }

  /** Offers what this dataset supports, all blank. @param {Dataset} dataset */
  offer({ live, time, key, topic, fields, contigs, samples = [] }) {
    /** @type {Record<string, unknown>} */
    const supported = {
      region: contigs,
      samples: samples.length,
      calls: samples.length,
      topics: topic,
      since: time,
      until: time,
      speed: time,
      every: time && key,
      latest: key,
      last: live,
      cursor: live,
      follow: live,
    };
    this.#form.reset();
    this.#inputs = [];
    this.#samples = samples;
    for (const input of this.#form.querySelectorAll("input")) {
      input.parentElement.hidden = input.name in supported && !supported[input.name];
      if (!input.parentElement.hidden) this.#inputs.push(input);
    }
    const { elements } = this.#form;
    elements.where.placeholder = example(fields, Boolean(contigs));
    elements.region.placeholder = `all, or as in ${contigs?.[0] ?? 22}:100-200`;
    elements.samples.placeholder = `all ${grouped(samples.length)}`;
  }

  /** @param {Query} values @returns {string[]} The parameters that no input can hold. */
  set(values) {
    const left = new Set(Object.keys(values));
    for (const input of this.#inputs.filter(({ name }) => name in values)) {
      const text = String(values[input.name]);
      const [on, off] = [input.name === "cursor" ? "now" : "true", "false"];
      if (input.type !== "checkbox") input.value = withBreaksShown(text);
      else if (text === on || text === off) input.checked = text === on;
      else continue;
      left.delete(input.name);
    }
    return [...left];
  }

  /** Returns the query, which from now on counts as the one that is running. */
  submit() {
    const query = this.read();
    this.#submitted = JSON.stringify(query);
    find("#edited").hidden = true;
    const options = Object.keys(query).filter((name) => name !== "where");
    setText(find("#show-options small"), options.join(", "));
    return query;
  }

  get isEdited() {
    return JSON.stringify(this.read()) !== this.#submitted;
  }

  /** Narrows `where` to one value of a field. @param {string} field @param {string} value */
  require(field, value) {
    const test = `${expressionWord(field)} = ${expressionWord(value)}`;
    const where = withBreaksRestored(this.#form.elements.where.value.trim());
    if (where === test || where.endsWith(` and ${test}`)) return;
    const before = /\bor\b/i.test(where) ? `(${where})` : where;
    this.set({ where: where ? `${before} and ${test}` : test });
  }

  /** Returns what differs from the server's defaults. @returns {Query} */
  read() {
    /** @type {Query} */
    const query = {};
    for (const { name, type, checked, value } of this.#inputs) {
      const text = withBreaksRestored(value.trim().toWellFormed());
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
}

/** @param {string} name @param {string} text */
function typed(name, text) {
  if (name === "region" && /\s/.test(text)) return text.split(/\s+/);
  if (LISTS.includes(name) && text.includes('"')) return namesIn(text);
  const isNumber = /^(\d{1,15}|[1-9]\d{0,2}([, _]\d{3}){1,4})(\.\d+)?$/.test(text);
  return NUMERIC.includes(name) && isNumber ? Number(text.replace(/[, _]/g, "")) : text;
}

/** @param {string[]} fields @param {boolean} isVariants */
function example(fields, isVariants) {
  if (isVariants) return "info.AF > 0.01 and filter = PASS";
  if (fields.includes("alt") && fields.includes("ident")) return "alt > 30000 and ident ~ UAL*";
  const [first = "id", second = "name"] = fields.map(expressionWord);
  return `has(${first}) and ${second} ~ "A*"`;
}
