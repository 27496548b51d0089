/** These helpers find and make elements. Text only ever enters the page as text nodes. */

/**
 * Finds an element that index.html is known to have.
 * @param {string} selector @param {ParentNode} [within] @returns {any}
 */
export function find(selector, within = document) {
  return within.querySelector(selector);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...(Node | string)} children @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Leaves unchanged text alone, which a screen reader would repeat.
 * @param {Node} node @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Makes one row of a list of radio buttons.
 * @param {string} group @param {string} value @param {string} remark
 */
export function choice(group, value, remark) {
  const input = make("input", { type: "radio", name: group, value });
  const parts = [input, make("span", {}, value), make("small", {}, remark)];
  return make("label", { className: "choice", title: value }, ...parts);
}
