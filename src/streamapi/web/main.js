/** The explorer goes from a key and an address to a run. */

import { Account } from "./account.js";
import { readAddress, writeAddress } from "./address.js";
import { Client, StreamError } from "./client.js";
import { showCode } from "./code-dialog.js";
import { Density } from "./density.js";
import { choice, find } from "./dom.js";
import { FieldList } from "./field-list.js";
import { firstLook } from "./first-look.js";
import { PositionMap } from "./position-map.js";
import { QueryForm } from "./query-form.js";
import { showRecord } from "./record-dialog.js";
import { RecordTable } from "./record-table.js";
import { Run } from "./run.js";
import { pickSamples } from "./sample-picker.js";
import { showSave } from "./save-dialog.js";
import { sentence } from "./text.js";
import { TopValues } from "./top-values.js";

/** @typedef {import("./client.js").Dataset} Dataset */

// Relative, so that a proxy may put the server under a path.
const SERVER = new URL("..", import.meta.url).href.replace(/\/$/, "");
const KEPT_KEY = `streamapi key for ${SERVER}`;

let key = "";
let client = new Client(SERVER);
/** @type {Account | undefined} */
let account;
let loading = new AbortController();
/** @type {string[]} */
let datasetNames = [];
/** @type {Dataset | undefined} */
let dataset;
/** @type {Run | undefined} */
let run;

const fields = new FieldList(() => run?.showTopValues());
const form = new QueryForm(
  () => start(),
  () => fields.names,
);
const views = {
  form,
  fields,
  table: new RecordTable((line, number) => run && showRecord(run, line, number)),
  map: new PositionMap(),
  density: new Density(startWith),
  top: new TopValues((field, value) => {
    form.require(field, value);
    find("#query .primary").focus({ preventScroll: true });
    start();
  }),
  askForKey,
  runAgain: () => open(),
};

/** @param {"push" | "replace"} how What becomes of the address. */
function start(how = "push") {
  if (!dataset) return;
  const query = form.submit();
  writeAddress(dataset.name, query, how);
  run?.stop();
  run = new Run(client, dataset, query, views);
}

/** @param {import("./client.js").Query} changes */
function startWith(changes) {
  form.set(changes);
  start();
}

/** Drops all that is under way, and shows a message in its place. @param {string} message */
function clear(message) {
  run?.stop();
  run = dataset = undefined;
  loading.abort();
  loading = new AbortController();
  fields.show(undefined);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  find("#query").hidden = find("#results").hidden = true;
  find("#notice").textContent = message;
  const onRetry = (/** @type {Error} */ error) => {
    find("#notice").textContent = `${sentence(error.message)} Trying again…`;
  };
  return { signal: loading.signal, onRetry };
}

/** Shows what the address names. */
async function open() {
  const address = readAddress();
  const name = address.dataset ?? datasetNames[0];
  for (const input of find("#datasets").querySelectorAll("input"))
    input.checked = input.value === name;
  if (!datasetNames.length) return void clear("There is no dataset that you may see.");
  if (!datasetNames.includes(name)) {
    return void clear(`The link is to ${name}, which is not among the datasets that you may see.`);
  }
  const options = clear("Loading…");
  try {
    const described = /** @type {Dataset} */ (await client.dataset(name, options));
    const query = address.query ?? (await firstLook(client, described, options));
    options.signal.throwIfAborted();
    dataset = described;
    document.title = `${name} · streamapi`;
    find("#notice").textContent = "";
    find("#query").hidden = find("#results").hidden = false;
    account?.showTermsOf(name);
    fields.show(dataset);
    form.offer(dataset);
    const unused = form.set(query);
    start("replace");
    for (const each of unused)
      form.messages.remark(`the link's ${each} has no use here, and was left out`);
  } catch (error) {
    if (options.signal.aborted) return;
    if (!(error instanceof StreamError)) throw error;
    (error.code === "unauthorized" ? askForKey : clear)(sentence(error.message));
  }
}

/** @param {string} message */
function askForKey(message) {
  clear("");
  keepKey("");
  key = "";
  datasetNames = [];
  find("#change-key").hidden = find("#change-key").textContent !== "Use a key";
  find("#change-key").textContent = "Go on without one";
  find("#workspace").hidden = find("#show-account").hidden = true;
  find("#gate").hidden = false;
  find("#gate-error").textContent = message;
  find("#key").focus();
}

/** @param {string} given @param {boolean} wasAsked Whether a refusal is news to the user. */
async function connect(given, wasAsked) {
  const { signal } = clear("");
  const onRetry = (/** @type {Error} */ error) => {
    find("#gate").hidden = false;
    find("#gate-error").textContent = `${sentence(error.message)} Trying again…`;
  };
  let datasets;
  try {
    client = new Client(SERVER, { key: given, retryFor: Infinity });
    datasets = await client.datasets({ signal, onRetry });
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof StreamError)) throw error;
    const needsKey = error.code === "unauthorized" && !given;
    return askForKey(
      needsKey ? (wasAsked ? "This server needs a key." : "") : sentence(error.message),
    );
  }
  key = given;
  if (wasAsked) keepKey(find("#keep-key").checked ? key : "");
  find("#key").value = "";
  find("#gate").hidden = true;
  find("#workspace").hidden = find("#change-key").hidden = false;
  find("#change-key").textContent = key ? "Forget key" : "Use a key";
  find("#show-account").hidden = !key;
  account = new Account(new Client(SERVER, { key }));
  account.load();
  datasetNames = datasets.map(({ name }) => name);
  const choices = datasets.map(({ name, kind, live }) =>
    choice("dataset", name, live ? `live ${kind}` : kind),
  );
  find("#datasets").replaceChildren(...choices);
  open();
  if (wasAsked) find("#datasets :checked")?.focus();
}

/** A browser may forbid storage, and the page then asks at each reload. @param {string} [given] */
function keepKey(given) {
  try {
    if (given) sessionStorage.setItem(KEPT_KEY, given);
    else if (given === "") sessionStorage.removeItem(KEPT_KEY);
    return sessionStorage.getItem(KEPT_KEY) ?? "";
  } catch {
    return "";
  }
}

/** @param {string} selector @param {(shown: Dataset) => void} act */
function onClick(selector, act) {
  find(selector).addEventListener("click", () => dataset && act(dataset));
}

find("#gate").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  connect(find("#key").value.trim(), true);
});
find("#change-key").addEventListener("click", () => {
  if (!key && !find("#workspace").hidden) return askForKey("");
  keepKey("");
  // A reload drops the key, and all that was seen with it.
  location.reload();
});
find("#datasets").addEventListener("change", (/** @type {any} */ event) => {
  writeAddress(event.target.value, undefined, "push");
  open();
});
addEventListener("popstate", () => find("#gate").hidden && open());

// What goes on, or is saved, is always what the form says.
onClick("#pause", () => (form.isEdited && !run?.isRunning ? start() : run?.toggle()));
onClick("#show-save", () => {
  if (form.isEdited) start();
  const saving = run;
  // Its first reply settles where it starts, and may refuse it.
  saving?.answered.then((isAccepted) => isAccepted && saving === run && showSave(saving, key));
});
onClick("#show-code", ({ name }) => {
  showCode({ server: SERVER, dataset: name, query: form.read(), needsKey: Boolean(key) });
});
onClick("#show-samples", ({ samples = [] }) => {
  const typed = find("[name=samples]").value;
  pickSamples(samples, typed, (list) =>
    startWith(list ? { samples: list, calls: true } : { samples: "" }),
  );
});

connect(keepKey(), false);
