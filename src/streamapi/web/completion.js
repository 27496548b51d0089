/** Completes the name that is being typed into an input. */

import { make } from "./dom.js";
import { expressionWord, listWord } from "./text.js";

/**
 * @typedef {object} Offer
 * @property {string} typed The start of a name, just before the caret.
 * @property {string[]} names
 * @property {(name: string) => string} spell
 */

const MOST_LISTED = 8;
const TOKENS = /"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|[()<>=!~,]|[^\s()<>=!~,"]+/g;

/** @param {string} before The text up to the caret. @param {string[]} names @returns {Offer} */
export function inList(before, names) {
  const given = before.split(",").map((name) => name.trim());
  const typed = before.slice(before.lastIndexOf(",") + 1).trimStart();
  const taken = new Set(given.slice(0, -1));
  return { typed, names: names.filter((name) => !taken.has(name)), spell: listWord };
}

/**
 * Names are offered only where a name can stand.
 * @param {string} before The text up to the caret. @param {string[]} names @returns {Offer}
 */
export function inExpression(before, names) {
  const tokens = [...(before.match(TOKENS) ?? [])];
  const typed = /[^\s()<>=!~,]$/.test(before) ? (tokens.pop() ?? "") : "";
  /** @type {number[]} */
  const opened = [];
  tokens.forEach((token, at) => (token === "(" ? opened.push(at) : token === ")" && opened.pop()));
  const word = (/** @type {number} */ at) => tokens[at]?.toLowerCase();
  const last = word(tokens.length - 1) ?? "(";
  const followsName = last === "not" && !/^(and|or|not|\(|,)$/.test(word(tokens.length - 2) ?? "(");
  const isValue = word((opened.at(-1) ?? 0) - 1) === "in" || !/^(and|or|not|\(|,)$/.test(last);
  // Within any(LIST, …), names are those of an item.
  const within = opened.findLast((at) => /^(any|all|count)$/.test(word(at - 1) ?? ""));
  const prefix = within !== undefined && tokens[within + 2] === "," ? `${tokens[within + 1]}.` : "";
  const fitting = isValue || followsName ? [] : names.filter((name) => name.startsWith(prefix));
  return { typed, names: fitting.map((name) => name.slice(prefix.length)), spell: expressionWord };
}

export class Completion {
  #input;
  #list;
  #chosen = -1;

  /** @param {HTMLInputElement} input @param {(before: string) => Offer} offerFor */
  constructor(input, offerFor) {
    this.#input = input;
    const id = `${input.name}-names`;
    this.#list = make("ul", { id, className: "completions", role: "listbox", hidden: true });
    Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
    input.setAttribute("aria-controls", id);
    input.after(this.#list);
    input.addEventListener("input", (event) => {
      if (event.isTrusted) this.#show(offerFor(input.value.slice(0, input.selectionStart ?? 0)));
    });
    input.addEventListener("keydown", (event) => this.#onKey(event));
    for (const name of ["blur", "pointerdown"]) input.addEventListener(name, () => this.#fill([]));
    // The input keeps the focus, and a phone its keyboard.
    this.#list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** @param {Offer} offer */
  #show({ typed, names, spell }) {
    const input = this.#input;
    const wanted = typed.replace(/^["']/, "").toLowerCase();
    const place = (/** @type {string} */ name) => name.toLowerCase().indexOf(wanted);
    const found = wanted ? names.filter((name) => place(name) >= 0) : [];
    found.sort((a, b) => place(a) - place(b) || a.length - b.length);
    if (found.length === 1 && spell(found[0]) === typed) found.pop();
    const caret = input.selectionStart ?? 0;
    const end = caret + input.value.slice(caret).search(/[\s()<>=!~,]|$/);
    const options = found.slice(0, MOST_LISTED).map((name, at) => {
      const onclick = () => {
        input.setRangeText(spell(name), caret - typed.length, end, "end");
        input.dispatchEvent(new Event("input", { bubbles: true }));
        this.#fill([]);
      };
      return make("li", { id: `${this.#list.id}-${at}`, role: "option", onclick }, name);
    });
    this.#fill(options);
  }

  /** @param {HTMLElement[]} options */
  #fill(options) {
    this.#list.replaceChildren(...options);
    this.#list.hidden = !options.length;
    this.#input.ariaExpanded = String(options.length > 0);
    this.#input.removeAttribute("aria-activedescendant");
    this.#chosen = -1;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const options = /** @type {HTMLElement[]} */ ([...this.#list.children]);
    const { key, shiftKey, isComposing } = event;
    if (!options.length || isComposing) return;
    if (key === "ArrowDown" || key === "ArrowUp") {
      const next = key === "ArrowDown" ? this.#chosen + 1 : Math.max(0, this.#chosen) - 1;
      this.#chosen = (next + options.length) % options.length;
      options.forEach((option, at) => (option.ariaSelected = String(at === this.#chosen)));
      this.#input.setAttribute("aria-activedescendant", options[this.#chosen].id);
    } else if ((key === "Tab" && !shiftKey) || (key === "Enter" && this.#chosen >= 0)) {
      options[Math.max(0, this.#chosen)].click();
    } else {
      return void (/^(Enter|Escape|Arrow.*|Home|End)$/.test(key) && this.#fill([]));
    }
    event.preventDefault();
  }
}
