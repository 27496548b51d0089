/** Paints tracks over the land, and a grid of latitude and longitude. */

import { paintLand } from "./land.js";
import { clipped } from "./text.js";

/**
 * @typedef {import("./tracks.js").Track} Track
 * @typedef {import("./tracks.js").Point} Point
 * @typedef {{lat: number, lon: number, scale: number}} View Its centre, and pixels a degree north.
 */

const GRID_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60];
const MOST_LABELS = 40;
// Past this many, trails, arrows and labels are only clutter, and slow to paint.
const MOST_IN_DETAIL = 500;
const MARGIN_PIXELS = 22;

/** Returns how much shorter a degree east is than a degree north. @param {number} lat */
export function squeeze(lat) {
  return Math.max(0.2, Math.cos((lat * Math.PI) / 180));
}

/**
 * Returns the view that shows every track.
 * @param {Track[]} tracks @param {number} width @param {number} height
 */
export function fit(tracks, width, height) {
  if (!tracks.length) return { lat: 15, lon: 0, scale: Math.max(0.5, width / 360) };
  let [south, north, west, east] = [90, -90, 360, -360];
  for (const { points } of tracks) {
    for (const { lat, lon } of points) {
      [south, north] = [Math.min(south, lat), Math.max(north, lat)];
      [west, east] = [Math.min(west, lon), Math.max(east, lon)];
    }
  }
  const lat = (south + north) / 2;
  const scale = Math.min(
    (width - 3 * MARGIN_PIXELS) / Math.max(0.05, (east - west) * squeeze(lat)),
    (height - 2 * MARGIN_PIXELS) / Math.max(0.05, north - south),
  );
  return { lat, lon: (west + east) / 2, scale: Math.max(0.5, scale) };
}

/** @param {HTMLCanvasElement} canvas @param {Track[]} tracks @param {View} view */
export function paint(canvas, tracks, view) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas);
  const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
  const across = view.scale * squeeze(view.lat);
  const x = (/** @type {number} */ lon) => width / 2 + (lon - view.lon) * across;
  const y = (/** @type {number} */ lat) => height / 2 - (lat - view.lat) * view.scale;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `10px ${style.fontFamily}`;

  pen.fillStyle = colour("land");
  paintLand(pen, x, y, width, height);

  pen.fillStyle = colour("grid");
  const meridians = gridLines(view.lon, width, across, 360);
  const parallels = gridLines(view.lat, height, view.scale, 90);
  for (const lon of meridians) pen.fillRect(Math.round(x(lon)), 0, 1, height);
  for (const lat of parallels) pen.fillRect(0, Math.round(y(lat)), width, 1);
  pen.fillStyle = colour("muted");
  for (const lon of meridians) pen.fillText(bearing(lon, "E", "W"), x(lon) + 4, height - 5);
  for (const lat of parallels.filter((each) => y(each) < height - 16)) {
    pen.fillText(bearing(lat, "N", "S"), 6, y(lat) - 4);
  }

  pen.strokeStyle = pen.fillStyle = colour("accent");
  const inView = tracks
    .map(({ label, points }) => {
      const { lat, lon } = points[points.length - 1];
      return { label, points, x: x(lon), y: y(lat) };
    })
    .filter((at) => at.x > 0 && at.x < width && at.y > 0 && at.y < height);
  if (inView.length > MOST_IN_DETAIL) {
    for (const at of inView) pen.fillRect(Math.round(at.x) - 1, Math.round(at.y) - 1, 3, 3);
    return;
  }

  pen.globalAlpha = 0.45;
  pen.lineJoin = "round";
  for (const { points } of inView) {
    pen.beginPath();
    points.forEach(({ lat, lon }, at) => {
      const crossesDateLine = at > 0 && Math.abs(lon - points[at - 1].lon) > 180;
      pen[crossesDateLine ? "moveTo" : "lineTo"](x(lon), y(lat));
    });
    pen.stroke();
  }

  pen.globalAlpha = 0.9;
  for (const head of inView) {
    const before = head.points.at(-2);
    const course = before && Math.atan2(head.y - y(before.lat), head.x - x(before.lon));
    marker(pen, head.x, head.y, course);
  }
  pen.fillStyle = colour("text");
  pen.strokeStyle = colour("sunk");
  pen.lineWidth = 3;
  labels(pen, inView, width);
}

/** @param {number} centre @param {number} pixels @param {number} scale @param {number} most */
function gridLines(centre, pixels, scale, most) {
  const step = GRID_STEPS.find((degrees) => degrees * scale >= 60) ?? 90;
  const reach = pixels / scale / 2;
  const lines = [];
  for (let at = Math.ceil((centre - reach) / step); at * step < centre + reach; at++) {
    if (Math.abs(at * step) <= most) lines.push(at * step);
  }
  return lines;
}

/** @param {number} degrees @param {string} positive @param {string} negative */
function bearing(degrees, positive, negative) {
  const size = Number(Math.abs(degrees).toFixed(3));
  return `${size}°${size ? (degrees > 0 ? positive : negative) : ""}`;
}

/**
 * Paints an arrowhead, or a dot where nothing has moved yet.
 * @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y
 * @param {number} [course]
 */
function marker(pen, x, y, course) {
  pen.beginPath();
  if (course === undefined) {
    pen.arc(x, y, 2.2, 0, 2 * Math.PI);
  } else {
    for (const [turn, reach] of [
      [0, 5.5],
      [2.5, 5],
      [Math.PI, 1.8],
      [-2.5, 5],
    ]) {
      pen.lineTo(x + reach * Math.cos(course + turn), y + reach * Math.sin(course + turn));
    }
  }
  pen.fill();
}

/**
 * Paints labels only where they cover nothing.
 * @param {CanvasRenderingContext2D} pen @param {{label: string, x: number, y: number}[]} heads
 * @param {number} width
 */
function labels(pen, heads, width) {
  let written = 0;
  for (const head of heads) {
    const text = clipped(head.label, 12);
    const reach = pen.measureText(text).width + 14;
    const isInTheWay = (/** @type {typeof head} */ other) =>
      other !== head &&
      Math.abs(other.y - head.y) < 11 &&
      other.x >= head.x &&
      other.x < head.x + reach;
    if (head.x + reach > width || heads.some(isInTheWay)) continue;
    pen.strokeText(text, head.x + 8, head.y + 3.5);
    pen.fillText(text, head.x + 8, head.y + 3.5);
    if (++written === MOST_LABELS) return;
  }
}
