/** This panel shows moving positions, and fits them all until it is panned or zoomed. */

import { find, setText } from "./dom.js";
import { onDragAndZoom } from "./gestures.js";
import { loadLand } from "./land.js";
import { fit, paint, squeeze } from "./map-paint.js";
import { grouped } from "./text.js";
import { Tracks } from "./tracks.js";

const PAN_PIXELS = 40;
/** @type {Record<string, [number, number, number]>} Right, down, and the zoom. */
const MOVES = {
  ArrowLeft: [-PAN_PIXELS, 0, 1],
  ArrowRight: [PAN_PIXELS, 0, 1],
  ArrowUp: [0, -PAN_PIXELS, 1],
  ArrowDown: [0, PAN_PIXELS, 1],
  "+": [0, 0, 1.6],
  "=": [0, 0, 1.6],
  "-": [0, 0, 1 / 1.6],
};

export class PositionMap {
  #section = find("#map");
  /** @type {HTMLCanvasElement} */
  #canvas = find("canvas", this.#section);
  #tracks = new Tracks();
  /** @type {import("./map-paint.js").View | undefined} */
  #view;
  #isStale = true;
  /** @type {Promise<void> | undefined} */
  #landArrival;

  constructor() {
    const canvas = this.#canvas;
    for (const button of this.#section.querySelectorAll("button")) {
      button.addEventListener("click", () => this.#press(button.value));
    }
    canvas.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && this.#press(event.key)) event.preventDefault();
    });
    onDragAndZoom(canvas, (right, down, zoom, about) => this.#move(right, down, zoom, about));
    new ResizeObserver(() => this.#redraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#redraw());
  }

  get hasPositions() {
    return this.#tracks.byKey.size > 0;
  }

  /** @param {import("./client.js").Dataset} dataset @param {boolean} isWatched Rather than a look back. */
  reset({ key, time }, isWatched) {
    this.#tracks = new Tracks(key, time, isWatched);
    this.#view = undefined;
    this.#isStale = true;
  }

  /** @param {string[]} lines */
  add(lines) {
    if (this.#tracks.add(lines)) this.#isStale = true;
  }

  draw() {
    if (this.#isStale) this.#redraw();
  }

  #redraw() {
    this.#isStale = false;
    if (this.#section.hidden) return;
    this.#landArrival ??= loadLand().then(() => this.#redraw());
    this.#tracks.dropSilent();
    const { byKey, isSampled } = this.#tracks;
    const shown = `${grouped(byKey.size)} shown${isSampled ? ", from a sample" : ""}`;
    setText(find(".note", this.#section), byKey.size ? shown : "none to show");
    paint(this.#canvas, [...byKey.values()], this.#currentView());
  }

  #currentView() {
    const { clientWidth, clientHeight } = this.#canvas;
    return this.#view ?? fit([...this.#tracks.byKey.values()], clientWidth, clientHeight);
  }

  /** @param {string} key @returns {boolean} Whether the map has a use for it. */
  #press(key) {
    if (key in MOVES) {
      const [right, down, zoom] = MOVES[key];
      // The middle of the view may be open sea.
      const [x, y] = zoom > 1 ? this.#crowd() : [0, 0];
      this.#move(right + x, down + y, 1);
      this.#move(0, 0, zoom);
    } else if (key === "0") {
      this.#view = undefined;
      this.#redraw();
    }
    return key in MOVES || key === "0";
  }

  /**
   * Returns the place of the track nearest the median of those in view, in pixels from the middle.
   */
  #crowd() {
    const { lat, lon, scale } = this.#currentView();
    const { clientWidth, clientHeight } = this.#canvas;
    const places = [...this.#tracks.byKey.values()]
      .map(({ points }) => points[points.length - 1])
      .map((head) => [(head.lon - lon) * scale * squeeze(lat), (lat - head.lat) * scale])
      .filter(([x, y]) => Math.abs(x) < clientWidth / 2 && Math.abs(y) < clientHeight / 2);
    const [midX, midY] = [0, 1].map(
      (axis) => places.map((place) => place[axis]).sort((a, b) => a - b)[places.length >> 1],
    );
    const distance = (/** @type {number[]} */ [x, y]) => Math.hypot(x - midX, y - midY);
    return places.sort((a, b) => distance(a) - distance(b))[0] ?? [0, 0];
  }

  /**
   * @param {number} right @param {number} down @param {number} zoom
   * @param {number[]} about The place that a zoom leaves still, in pixels from the middle.
   */
  #move(right, down, zoom, [x, y] = [0, 0]) {
    const old = this.#currentView();
    const scale = Math.max(0.5, Math.min(50_000, old.scale * zoom));
    const lat = Math.max(-90, Math.min(90, old.lat - (y + down) / old.scale + y / scale));
    const held = old.lon + (x + right) / (old.scale * squeeze(old.lat));
    const lon = Math.max(-360, Math.min(360, held - x / (scale * squeeze(lat))));
    this.#view = { lat, lon, scale };
    // Many events may come between two frames.
    this.#isStale = true;
    requestAnimationFrame(() => this.draw());
  }
}
