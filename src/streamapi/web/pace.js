/** Long work, cut so that the page stays usable. */

const MILLISECONDS_BETWEEN_BREATHS = 10;

let breathedAt = 0;

export function needsBreath() {
  return performance.now() - breathedAt > MILLISECONDS_BETWEEN_BREATHS;
}

/** Gives the browser a turn. A timer would be slowed to one a second in a hidden tab. */
export async function breathe() {
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  port1.close();
  breathedAt = performance.now();
}
