/** This dialog shows a customer's plan, limits and usage. */

import { StreamError } from "./client.js";
import { find, make } from "./dom.js";
import { grid } from "./grid.js";
import { duration, grouped, sentence, sized } from "./text.js";

/** @typedef {{delay?: number, history?: number, every?: number, expires?: string}} Terms */

const dialog = find("#account");

export class Account {
  #client;
  /** @type {Record<string, Terms>} */
  #grants = {};
  #dataset = "";

  /** @param {import("./client.js").Client} client */
  constructor(client) {
    this.#client = client;
    find("#show-account").onclick = () => {
      dialog.showModal();
      this.load();
    };
  }

  /** Says beside the records how the grant holds them back. @param {string} dataset */
  showTermsOf(dataset) {
    this.#dataset = dataset;
    const terms = Object.hasOwn(this.#grants, dataset) ? phrases(this.#grants[dataset]) : [];
    find("#terms").replaceChildren(...terms.map((text) => make("span", {}, text)));
  }

  async load() {
    const body = find(".body", dialog);
    try {
      const { account, usage } = await this.#client.usage();
      this.#grants = account.grants;
      this.showTermsOf(this.#dataset);
      find("#show-account").textContent = [account.user, account.plan].filter(Boolean).join(" · ");
      body.replaceChildren(limitsOf(account));
      if (usage) body.append(usageOf(account.grants, usage)); // A token is told none.
    } catch (error) {
      if (!(error instanceof StreamError)) throw error;
      body.replaceChildren(make("p", { className: "error" }, sentence(error.message)));
    }
  }
}

/** @param {Terms} terms */
function phrases({ delay, history, every, expires }) {
  return [
    delay && `delayed by ${duration(delay)}`,
    history && `${duration(history)} of history`,
    every && `thinned to ${duration(every)}`,
    expires && `until ${moment(expires)}`,
  ].flatMap((text) => text || []);
}

/** @param {string} iso */
function moment(iso) {
  return `${new Date(iso).toJSON().slice(0, 16).replace("T", " ")} UTC`;
}

/** @param {Record<string, any>} account */
function limitsOf(account) {
  const { monthly_bytes: quota, bytes_this_month: used, requests_per_minute: rate } = account;
  const spent = sized(used ?? 0);
  const data = make("span", {}, quota ? `${spent} of ${sized(quota)}` : spent);
  if (quota) data.append(make("meter", { max: quota, high: 0.9 * quota, value: used }));
  const facts = {
    User: account.user,
    Plan: account.plan,
    "Data this month": used !== undefined && data,
    "Requests a minute": rate ? grouped(rate) : "no limit",
    "Streams at once": account.max_streams && grouped(account.max_streams),
    "Key expires": account.expires && moment(account.expires),
  };
  const rows = Object.entries(facts).filter(([, value]) => value);
  return make(
    "dl",
    {},
    ...rows.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]),
  );
}

/** @param {Record<string, Terms>} grants @param {Record<string, any>[]} usage */
function usageOf(grants, usage) {
  const names = new Set([...Object.keys(grants), ...usage.map(({ dataset }) => dataset)]);
  const headings = ["dataset", "requests", "records", "data", "terms"];
  const table = grid(headings, [...names], (name) => {
    const days = usage.filter(({ dataset }) => dataset === name);
    const sum = (/** @type {string} */ what) => days.reduce((total, day) => total + day[what], 0);
    const terms = Object.hasOwn(grants, name)
      ? phrases(grants[name]).join(", ")
      : "no longer granted";
    return [name, grouped(sum("requests")), grouped(sum("records")), sized(sum("bytes")), terms];
  });
  return make("section", {}, make("h3", {}, "This month, in UTC"), table);
}
