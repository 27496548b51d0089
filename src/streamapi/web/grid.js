/** A table in a dialog shows its first rows, and more on request. */

import { make } from "./dom.js";
import { clipped, grouped } from "./text.js";

const ROWS_AT_A_TIME = 200;
const LONGEST_CELL = 2000;

/**
 * @template Item @param {string[]} headings @param {Item[]} items
 * @param {(item: Item) => (import("./cells.js").Cell | string | Node)[]} cellsFor
 */
export function grid(headings, items, cellsFor) {
  const body = make("tbody");
  const more = make("button", { type: "button" });
  const head = make("tr", {}, ...headings.map((text) => make("th", { scope: "col" }, text)));
  const extend = () => {
    for (const item of items.slice(body.children.length, body.children.length + ROWS_AT_A_TIME)) {
      const cells = cellsFor(item).map((cell) =>
        typeof cell === "string" || cell instanceof Node
          ? make("td", {}, cell)
          : make("td", { className: cell.kind }, clipped(cell.text, LONGEST_CELL)),
      );
      body.append(make("tr", {}, ...cells));
    }
    more.hidden = body.children.length === items.length;
    more.textContent = `Show more of the other ${grouped(items.length - body.children.length)}`;
  };
  more.onclick = extend;
  extend();
  const table = make("table", {}, make("thead", {}, head), body);
  return make("div", { className: "grid", tabIndex: 0 }, table, more);
}
