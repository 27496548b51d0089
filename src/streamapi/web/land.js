/** The map has coastlines where the server has them. */

/** @typedef {{west: number, south: number, east: number, north: number, points: number[]}} Shore */

const FINEST_PIXELS = 1.5;

/** @type {Shore[]} */
let shores = [];

/** The map does without them if they cannot be had. */
export async function loadLand() {
  const reply = fetch(new URL("coastlines.json", import.meta.url));
  shores = await reply.then((response) => (response.ok ? response.json() : [])).catch(() => []);
}

/**
 * @param {CanvasRenderingContext2D} pen @param {(lon: number) => number} x
 * @param {(lat: number) => number} y @param {number} width @param {number} height
 */
export function paintLand(pen, x, y, width, height) {
  pen.beginPath();
  for (const turn of [-360, 0, 360]) {
    for (const { west, south, east, north, points } of shores) {
      const [left, right, top, bottom] = [x(west + turn), x(east + turn), y(north), y(south)];
      const isOutside = right < 0 || left > width || bottom < 0 || top > height;
      if (isOutside || right - left + bottom - top < 2 * FINEST_PIXELS) continue;
      let [lastX, lastY] = [Infinity, Infinity];
      for (let at = 0; at < points.length; at += 2) {
        const [nextX, nextY] = [x(points[at] + turn), y(points[at + 1])];
        if (Math.abs(nextX - lastX) + Math.abs(nextY - lastY) < FINEST_PIXELS) continue;
        if (at) pen.lineTo(nextX, nextY);
        else pen.moveTo(nextX, nextY);
        [lastX, lastY] = [nextX, nextY];
      }
    }
  }
  // A lake lies within its land, and so is left unfilled.
  pen.fill("evenodd");
}
