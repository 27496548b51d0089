/** The table shows the records that are held. Only the rows in view are parsed and laid out. */

import { cellsOf } from "./cells.js";
import { find, make, setText } from "./dom.js";
import { Held } from "./held.js";
import { clipped, counted, grouped, withBreaksShown } from "./text.js";

/**
 * @typedef {object} Layout
 * @property {string[]} order The fields, as far as they are known.
 * @property {string[]} [samples] Those of a variant's calls.
 */

const MOST_COLUMNS = 120;
const MOST_NAMES = 5000;
const WIDEST_CELL = 40;
// As --row in results.css.
const ROW_PIXELS = matchMedia("(pointer: coarse)").matches ? 36 : 24;

export class RecordTable {
  #section = find("#records");
  #scroller = find(".scroller", this.#section);
  #newest = find("#newest");
  #held = new Held();
  #drawnVersion = -1;
  /** Rows are numbered from the stream's start, so that one stays put as older ones are dropped. */
  #top = 0;
  #chosen = -1;
  #follows = false;
  #isAtEnd = false;
  #scrolledTo = 0;
  /** @type {Map<string, number>} Each column's width, which only grows, so that nothing jitters. */
  #widths = new Map();
  /** @type {Map<string, number>} */
  #ranks = new Map();
  /** @type {string[] | undefined} */
  #samples;
  #onOpen;
  /** @type {{row: number, line: string} | undefined} */
  #pressed;

  /** @param {(line: string, number: number) => void} onOpen */
  constructor(onOpen) {
    this.#onOpen = onOpen;
    this.#scroller.addEventListener("scroll", () => this.#onScroll());
    this.#scroller.addEventListener("keydown", (/** @type {KeyboardEvent} */ e) => this.#onKey(e));
    // Rows stand still under a press, which would otherwise end on another row, or on none.
    this.#scroller.addEventListener("pointerdown", (/** @type {any} */ event) => {
      const row = Number(event.target.closest("tbody tr")?.dataset.row);
      const line = this.#held.entries[row - this.#dropped]?.line;
      this.#pressed = line === undefined ? undefined : { row, line };
    });
    this.#scroller.addEventListener("click", () => {
      const pressed = this.#pressed;
      if (!pressed || !getSelection()?.isCollapsed) return;
      this.#chosen = pressed.row;
      onOpen(pressed.line, pressed.row + 1);
    });
    for (const name of ["click", "pointercancel"]) {
      addEventListener(name, () => (this.#pressed = undefined));
    }
    this.#newest.addEventListener("click", () => {
      this.#isAtEnd = true;
      this.#redraw();
    });
    new ResizeObserver(() => this.#redraw()).observe(this.#scroller);
  }

  /** @param {Held} held @param {boolean} follows Whether to keep the newest in view. */
  reset(held, follows) {
    this.#held = held;
    this.#widths.clear();
    this.#top = 0;
    this.#chosen = this.#drawnVersion = -1;
    this.#isAtEnd = this.#follows = follows;
  }

  /** @param {Layout} layout */
  arrange({ order, samples }) {
    this.#ranks = new Map(order.map((name, rank) => [name, rank]));
    this.#samples = samples;
  }

  /** @param {string} whyEmpty */
  draw(whyEmpty) {
    setText(find(".empty", this.#section), this.#held.entries.length ? "" : whyEmpty);
    if (this.#drawnVersion !== this.#held.version && !this.#pressed) this.#redraw();
  }

  get columns() {
    return [...this.#widths.keys()];
  }

  get #total() {
    return this.#held.total;
  }

  get #dropped() {
    return this.#held.dropped;
  }

  get #rowsInView() {
    return Math.max(1, Math.floor(this.#scroller.clientHeight / ROW_PIXELS) - 1);
  }

  get #lastTop() {
    return Math.max(this.#dropped, this.#total - this.#rowsInView);
  }

  #redraw() {
    const { entries, version, isKeyed } = this.#held;
    this.#drawnVersion = version;
    this.#top = this.#isAtEnd ? this.#lastTop : clamp(this.#top, this.#dropped, this.#lastTop);
    const first = this.#top - this.#dropped;
    const records = entries
      .slice(first, first + this.#rowsInView)
      .map(({ line }) => cellsOf(line, this.#samples));
    const columns = this.#columnsFor(records);
    const headings = columns.map((name) => {
      const heading = make("th", { scope: "col", title: name }, shown(name));
      heading.style.minWidth = `${this.#widths.get(name)}ch`;
      return heading;
    });
    const head = make("tr", {}, make("th", { scope: "col" }, "#"), ...headings);
    const rows = records.map((cells, at) => this.#row(this.#top + at, cells, columns));
    find("thead", this.#section).replaceChildren(...(rows.length ? [head] : []));
    find("tbody", this.#section).replaceChildren(...rows);

    const travel = (this.#lastTop - this.#dropped) * ROW_PIXELS;
    find(".sheet", this.#section).style.height = `${this.#scroller.clientHeight + travel}px`;
    if (this.#topOfScroll() !== this.#top) this.#scroller.scrollTop = first * ROW_PIXELS;
    this.#scrolledTo = this.#scroller.scrollTop;

    const notes = [];
    if (isKeyed) notes.push(`the latest of each of ${counted(entries.length, "key")}`);
    else if (this.#dropped) notes.push(`${grouped(this.#dropped + 1)} to ${grouped(this.#total)}`);
    if (this.#widths.size > MOST_COLUMNS) notes.push(`${MOST_COLUMNS} columns; open a row for all`);
    this.#newest.hidden = !this.#follows || this.#isAtEnd;
    setText(find(".note", this.#section), notes.join(" · "));
  }

  /** @param {Map<string, import("./cells.js").Cell>[]} records */
  #columnsFor(records) {
    const widths = this.#widths;
    for (const cells of records) {
      for (const [name, { text }] of cells) {
        if (!widths.has(name) && widths.size === MOST_NAMES) continue;
        widths.set(name, Math.max(widths.get(name) ?? 0, Math.min(text.length, WIDEST_CELL)));
      }
    }
    /** @param {string} name */
    const rank = (name) =>
      this.#ranks.get(name) ?? this.#ranks.get(name.split(".")[0]) ?? this.#ranks.size;
    return this.columns.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_COLUMNS);
  }

  /**
   * @param {number} number @param {Map<string, import("./cells.js").Cell>} cells
   * @param {string[]} columns
   */
  #row(number, cells, columns) {
    const row = make("tr", { className: number === this.#chosen ? "chosen" : "" });
    row.dataset.row = String(number);
    row.append(make("th", { scope: "row" }, grouped(number + 1)));
    for (const name of columns) {
      const { text = "", kind = "" } = cells.get(name) ?? {};
      row.append(make("td", { className: kind }, shown(text)));
    }
    return row;
  }

  #topOfScroll() {
    return this.#dropped + Math.round(this.#scroller.scrollTop / ROW_PIXELS);
  }

  #onScroll() {
    if (this.#scroller.scrollTop === this.#scrolledTo) return;
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    this.#top = this.#topOfScroll();
    this.#isAtEnd = this.#follows && scrollHeight - clientHeight - scrollTop < ROW_PIXELS / 2;
    this.#redraw();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const page = this.#rowsInView;
    /** @type {Record<string, number>} */
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Enter: 0 };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (step === undefined || !this.#held.entries.length) return;
    event.preventDefault();
    const isInView = this.#chosen >= this.#top && this.#chosen < this.#top + page;
    const from = isInView ? this.#chosen : this.#top - Math.max(0, Math.sign(step));
    this.#chosen = clamp(from + step, this.#dropped, this.#total - 1);
    this.#top = clamp(this.#top, this.#chosen - page + 1, this.#chosen);
    if (event.key !== "Enter") this.#isAtEnd = this.#follows && event.key === "End";
    this.#redraw();
    const { line } = this.#held.entries[this.#chosen - this.#dropped];
    if (event.key === "Enter") this.#onOpen(line, this.#chosen + 1);
  }
}

/** @param {number} number @param {number} least @param {number} most */
function clamp(number, least, most) {
  return Math.max(least, Math.min(most, number));
}

/** Every row is one line high. @param {string} text */
function shown(text) {
  return withBreaksShown(clipped(text, WIDEST_CELL));
}
