/** The server's messages about a query stand beside their inputs, with the faulty word marked. */

import { find, make } from "./dom.js";
import { sentence } from "./text.js";

const ABOUT_THE_QUERY = ["unknown_field", "matches_nothing", "not_a_number", "not_a_time"];
const CONTEXT_CHARACTERS = 30;

export class QueryMessages {
  #form = find("#query");
  #error = find("#query-error");
  #warnings = find("#query-warnings");
  #inputs;
  #said = new Set();

  /** @param {() => HTMLInputElement[]} inputs */
  constructor(inputs) {
    this.#inputs = inputs;
  }

  /** Also selects the place at fault. @param {string} detail */
  refuse(detail) {
    const { input, start, end } = this.#show(this.#error, plain(detail));
    if (!input) return;
    input.setAttribute("aria-invalid", "true");
    input.setAttribute("aria-describedby", this.#error.id);
    input.closest(".row")?.after(this.#error);
    if (input.closest(".options")) find("#show-options").ariaExpanded = "true";
    input.focus();
    if (input.type !== "checkbox") input.setSelectionRange(start, end);
  }

  /** @param {import("./client.js").Warning} warning @returns {boolean} Whether it belongs here. */
  warn({ code, detail }) {
    if (!ABOUT_THE_QUERY.includes(code)) return false;
    this.remark(detail);
    return true;
  }

  /** @param {string} detail */
  remark(detail) {
    if (this.#said.has(detail)) return;
    this.#said.add(detail);
    const line = this.#warnings.appendChild(make("p"));
    this.#show(line, detail).input?.classList.add("doubtful");
  }

  clear() {
    this.#said.clear();
    this.#error.replaceChildren();
    this.#warnings.replaceChildren();
    this.#warnings.before(this.#error);
    for (const input of this.#form.querySelectorAll("input")) {
      input.removeAttribute("aria-invalid");
      input.removeAttribute("aria-describedby");
      input.classList.remove("doubtful");
    }
  }

  /** @param {HTMLElement} line @param {string} detail */
  #show(line, detail) {
    const culprit = this.#culprit(detail);
    const { input, start, end } = culprit;
    line.replaceChildren(input && detail.startsWith(input.name) ? detail : sentence(detail));
    if (!input || start === end) return culprit;
    const text = input.value;
    const before = text.slice(Math.max(0, start - CONTEXT_CHARACTERS), start);
    const after = text.slice(end, end + CONTEXT_CHARACTERS);
    line.prepend(make("code", {}, before, make("mark", {}, text.slice(start, end)), after));
    const meant = detail.match(/did you mean '([\w.-]+)'/)?.[1];
    if (meant) {
      const onclick = () => {
        input.setRangeText(meant, start, end, "end");
        input.focus();
        this.#form.requestSubmit();
      };
      line.append(make("button", { type: "button", onclick }, `Use ${meant}`));
    }
    return culprit;
  }

  /**
   * A message begins with its parameter, or else holds the word that is wrong.
   * @param {string} detail
   */
  #culprit(detail) {
    const word = detail.includes("expected ")
      ? undefined
      : (detail.match(/: (.+) is not a (?:number|time) here/)?.[1] ??
        detail.match(/, and '(.+?)' is not one/)?.[1] ??
        detail.match(/(?<!\w)(['"])(.+?)\1/)?.[2]);
    const inputs = this.#inputs();
    const input =
      inputs.find(({ name }) => name === detail.match(/^\w+/)?.[0]) ??
      inputs.find(({ type, value }) => type !== "checkbox" && placeOf(word, value) >= 0);
    const text = input?.type === "checkbox" ? "" : (input?.value ?? "");
    const column = detail.match(/\(column (\d+)\)/)?.[1];
    if (column) {
      // The server counts code points, in the trimmed text.
      const indent = text.length - text.trimStart().length;
      const start = [...text].slice(0, indent + Number(column) - 1).join("").length;
      return { input, start, end: start + text.slice(start).search(/\s|$/) };
    }
    const start = placeOf(word, text);
    if (word && start >= 0) return { input, start, end: start + word.length };
    return { input, start: text.length, end: text.length };
  }
}

/**
 * Returns where it first stands as a whole word, or -1.
 * @param {string | undefined} word @param {string} text
 */
function placeOf(word, text) {
  if (!word) return -1;
  return text.search(new RegExp(`(?<![\\w])${word.replace(/\W/g, "\\$&")}(?![\\w])`));
}

/** Rewrites the validator's phrases, as a person would say them. @param {string} detail */
function plain(detail) {
  return detail
    .replace(/Input should be a valid integer[^;]*/g, "must be a whole number, such as 1000")
    .replace(/Input should be a valid number[^;]*/g, "must be a number, such as 2.5")
    .replaceAll("Input should be", "must be");
}
