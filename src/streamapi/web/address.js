/** The address holds the dataset and the query after its #, which no server's log sees. */

import { listWord } from "./text.js";

/** @typedef {import("./client.js").Query} Query */

/** @returns {{dataset: string | null, query: Query | undefined}} */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @type {Record<string, string>} */
  const query = {};
  for (const name of new Set(given.keys())) {
    const texts = given.getAll(name);
    if (name === "where" && texts.length > 1) query.where = `(${texts.join(") and (")})`;
    else if (name !== "dataset") query[name] = texts.join(name === "region" ? " " : ",");
  }
  return { dataset: given.get("dataset"), query: Object.keys(query).length ? query : undefined };
}

/** @param {string} dataset @param {Query | undefined} query @param {"push" | "replace"} how */
export function writeAddress(dataset, query, how) {
  const pairs = new URLSearchParams({ dataset });
  // A dataset alone stands for its first look, so a query for everything needs a mark.
  if (query && !Object.keys(query).length) pairs.set("where", "");
  for (const [name, value] of Object.entries(query ?? {})) {
    const list = (/** @type {string[]} */ items) =>
      name === "region" ? items.join(" ") : items.map(listWord).join(",");
    pairs.set(name, Array.isArray(value) ? list(value) : String(value));
  }
  const hash = `#${String(pairs).replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
  if (hash !== location.hash) history[`${how}State`](null, "", hash);
}
