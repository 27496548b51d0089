/** Dragging, the wheel and pinching all become one kind of move. */

const WHEEL_PIXELS_A_DOUBLING = 300;
const PIXELS_A_LINE = 30;
// A touchpad's pinch arrives as a slow wheel, with the control key.
const PINCH_GAIN = 4;

/**
 * @param {HTMLElement} element
 * @param {(right: number, down: number, zoom: number, about: number[]) => void} move The view goes
 *   so many pixels, and zooms about a place that is given from the element's middle.
 */
export function onDragAndZoom(element, move) {
  /** @type {Map<number, number[]>} */
  const pointers = new Map();
  /** @param {MouseEvent} event */
  const placeOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  };
  const grip = () => {
    const [a, b = a] = pointers.values();
    const spread = Math.hypot(a[0] - b[0], a[1] - b[1]) || 1;
    return { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2, spread };
  };

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
  });
  element.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, placeOf(event));
    const { x, y, spread } = grip();
    move(before.x - x, before.y - y, spread / before.spread, [x, y]);
  });
  element.addEventListener("pointerup", ({ pointerId }) => pointers.delete(pointerId));
  element.addEventListener("pointercancel", ({ pointerId }) => pointers.delete(pointerId));
  element.addEventListener("dblclick", (event) => move(0, 0, 2, placeOf(event)));
  /** @param {WheelEvent} event */
  const turn = (event) => {
    event.preventDefault();
    const gain = event.deltaMode ? PIXELS_A_LINE : event.ctrlKey ? PINCH_GAIN : 1;
    move(0, 0, 2 ** ((-event.deltaY * gain) / WHEEL_PIXELS_A_DOUBLING), placeOf(event));
  };
  element.addEventListener("wheel", turn, { passive: false });
}
