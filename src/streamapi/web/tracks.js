/** Tracks record where each entity is and has been, in bounded memory and time. */

import { secondsOf, valuesIn } from "./values.js";

/**
 * @typedef {{lat: number, lon: number}} Point
 * @typedef {{label: string, points: Point[], heardAt: number, longestGap: number}} Track
 */

const MOST_TRACKS = 10_000;
const ENDING = /"type":"(arrival|cancellation|onblock)"/;
// In the data's own time. What has moved, and then been silent for both of these, is gone.
const SILENT_SECONDS = 300;
const SILENT_GAPS = 10;
const MOST_POINTS = 60;
// Parsing is the costly part of a record. Past this allowance, batches are sampled.
const CHARACTERS_A_SECOND = 2 << 20;
const CHARACTERS_A_BATCH = 3 << 20;
const CHARACTERS_SAVED_UP = 16 << 20;
const RECORD_COST_IN_CHARACTERS = 500;

export class Tracks {
  /** @type {Map<unknown, Track>} The one heard from longest ago comes first. */
  byKey = new Map();
  isSampled = false;
  #key;
  #time;
  #forgets;
  #clock = NaN;
  #lastHeardAt = NaN;
  #allowance = 0;
  #refilledAt = -Infinity;

  /**
   * @param {string} [key] The field that names an entity. Without it, each record is a dot.
   * @param {string} [time] @param {boolean} [forgets] Whether what has ended leaves.
   */
  constructor(key, time, forgets = false) {
    this.#forgets = forgets;
    this.#key = key;
    this.#time = time;
  }

  /** @param {string[]} lines @returns {boolean} Whether anything moved. */
  add(lines) {
    const mayEnd = (/** @type {string} */ line) => this.#forgets && ENDING.test(line);
    const placed = lines.filter((line) => line.includes('"lat":') || mayEnd(line));
    if (!placed.length) return false;
    const now = performance.now() / 1000;
    const earned = this.#allowance + (now - this.#refilledAt) * CHARACTERS_A_SECOND;
    this.#allowance = Math.min(earned, CHARACTERS_SAVED_UP);
    this.#refilledAt = now;
    const affordable = Math.min(this.#allowance, CHARACTERS_A_BATCH) / costOf(placed[0]);
    const stride = Math.max(1, Math.ceil(placed.length / Math.max(1, affordable)));
    this.isSampled ||= stride > 1;
    placed.forEach((line, at) => {
      const ends = mayEnd(line);
      if (!ends && (placed.length - 1 - at) % stride) return;
      this.#allowance -= costOf(line);
      const record = JSON.parse(line);
      if (ends) this.byKey.delete(this.#nameOf(record) ?? record.ident);
      else this.#place(record);
    });
    const oldest = this.byKey.keys();
    while (this.byKey.size > MOST_TRACKS) {
      this.byKey.delete(oldest.next().value);
      this.isSampled = true;
    }
    return true;
  }

  dropSilent() {
    if (!this.#forgets) return;
    for (const [key, { points, heardAt, longestGap }] of this.byKey) {
      const patience = Math.max(SILENT_SECONDS, SILENT_GAPS * longestGap);
      if (points.length > 1 && this.#clock - heardAt > patience) this.byKey.delete(key);
    }
  }

  /** @param {Record<string, any>} record */
  #nameOf(record) {
    return this.#key === undefined ? undefined : valuesIn(record, this.#key)[0];
  }

  /** @param {Record<string, any>} record */
  #place(record) {
    const point = { lat: degrees(record.lat), lon: degrees(record.lon) };
    if (!(Math.abs(point.lat) <= 90 && Math.abs(point.lon) <= 360)) return;
    const name = this.#nameOf(record);
    const key = name ?? record.ident ?? point;
    const track = this.byKey.get(key) ?? { label: "", points: [], heardAt: NaN, longestGap: 0 };
    const heardAt = this.#time === undefined ? NaN : secondsOf(valuesIn(record, this.#time)[0]);
    track.longestGap = Math.max(track.longestGap, heardAt - track.heardAt || 0);
    track.heardAt = heardAt;
    // The earlier of two, so that one stray time does not empty the map.
    this.#clock = Math.min(heardAt, this.#lastHeardAt);
    this.#lastHeardAt = heardAt;
    this.byKey.delete(key);
    this.byKey.set(key, track);
    // A receiver's ident is a list, such as "{RYR2QL  } 0 A".
    const ident = typeof record.ident === "string" && record.ident.match(/[^\s{}]+/)?.[0];
    track.label = ident || track.label || (typeof name === "string" ? name : "");
    const last = track.points.at(-1);
    if (last?.lat === point.lat && last.lon === point.lon) return;
    // Halving keeps the whole path, with less detail the older it is.
    if (track.points.length === MOST_POINTS)
      track.points = track.points.filter((_, at) => at % 2 === 0);
    track.points.push(point);
  }
}

/** @param {string} line */
function costOf(line) {
  return line.length + RECORD_COST_IN_CHARACTERS;
}

/** Untyped fields are text. @param {unknown} value */
function degrees(value) {
  if (typeof value === "string" && value.trim()) return Number(value);
  return typeof value === "number" ? value : NaN;
}
