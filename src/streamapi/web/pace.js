/** Long work is cut up, so that the page stays usable. */

const MILLISECONDS_BETWEEN_YIELDS = 10;

let yieldedAt = 0;

export function shouldYield() {
  return performance.now() - yieldedAt > MILLISECONDS_BETWEEN_YIELDS;
}

/** Gives the browser a turn. A timer would be slowed to one a second in a hidden tab. */
export async function yieldToBrowser() {
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  port1.close();
  yieldedAt = performance.now();
}
