/** A dataset opens with this query, which never downloads all of a big one. */

import { StreamError } from "./client.js";

const FIRST_LIMIT = 10_000;
const NEWEST_RECORDS = 1000;
const MOST_SAMPLES_WITH_CALLS = 50;
// The current state is that of the keys in this many of the newest records, or in these minutes.
const RECORDS_OF_THE_PRESENT = 100_000;
const MINUTES_OF_THE_PRESENT = 5;

/**
 * @param {import("./client.js").Client} client @param {import("./client.js").Dataset} dataset
 * @param {import("./client.js").CallOptions} options @returns {Promise<import("./client.js").Query>}
 */
export async function firstLook(client, { name, live, key, time, samples = [] }, options) {
  if (samples.length > MOST_SAMPLES_WITH_CALLS) return { limit: FIRST_LIMIT, calls: false };
  if (!live) return { limit: FIRST_LIMIT };
  if (!key) return { last: NEWEST_RECORDS, follow: true };
  const state = { latest: true, follow: true };
  if (!time) return state;
  const since = await startOfThePresent(client, name, time, options);
  return since ? { ...state, since } : state;
}

/**
 * It goes by the data, since a feed may be slow, delayed or stopped.
 * @param {import("./client.js").Client} client @param {string} name @param {string} time
 * @param {import("./client.js").CallOptions} options
 */
async function startOfThePresent(client, name, time, options) {
  const question = { last: RECORDS_OF_THE_PRESENT, histogram: [time] };
  try {
    const { count, histogram } = await client.summary(name, question, options);
    const { bins } = histogram[time];
    if (count < RECORDS_OF_THE_PRESENT || !bins.length) return undefined;
    const age = (/** @type {any} */ bin) => Math.max(0, Date.now() / 1000 - bin.start) / 60;
    const minutes = Math.ceil(Math.max(age(bins[0]), age(bins.at(-1)) + MINUTES_OF_THE_PRESENT));
    if (minutes <= 180) return `-${minutes}m`;
    return minutes <= 72 * 60 ? `-${Math.ceil(minutes / 60)}h` : `-${Math.ceil(minutes / 1440)}d`;
  } catch (error) {
    // The stream will meet the same fault, and can say more of it.
    if (error instanceof StreamError) return `-${MINUTES_OF_THE_PRESENT}m`;
    throw error;
  }
}
