/** The meter shows a stream's state, count, rate, progress and warnings. */

import { find, make, setText } from "./dom.js";
import { counted, grouped, rounded } from "./text.js";

/**
 * @typedef {"Connecting" | "Streaming" | "Live" | "Reconnecting" | "Pausing"} Running
 * @typedef {Running | "Paused" | "Complete" | "Failed" | "Refused"} State
 */

const CHART_SECONDS = 40;
const AVERAGED_SECONDS = 3;
const MOST_WARNINGS = 50;

export class Meter {
  /** @type {State} */
  state = "Connecting";
  count = 0;
  #progress = 0;
  /** @type {number | undefined} */
  limit;
  #warnings = 0;
  /** It counts the records in each second of running; the last second is not over. */
  #seconds = [0];
  #secondBegan = performance.now();
  #changedAt = performance.now();
  #ranFor = 0;

  /** @param {number} [limit] */
  constructor(limit) {
    this.limit = limit;
    find("#warnings").hidden = true;
    find("#warnings ul").replaceChildren();
    this.setState("Connecting");
  }

  get isRunning() {
    return !["Paused", "Complete", "Failed", "Refused"].includes(this.state);
  }

  /** @param {State} state @param {string} [action] What the button does now, if not the usual. */
  setState(state, detail = "", action) {
    const now = performance.now();
    if (this.isRunning) this.#ranFor += now - this.#changedAt;
    else this.#secondBegan = now;
    this.#changedAt = now;
    this.state = find("#meter").dataset.state = state;
    setText(find("#state"), state);
    setText(find("#state-detail"), detail);
    // Unlike `disabled`, this leaves the keyboard's focus where it is.
    find("#pause").ariaDisabled = String(!action && ["Complete", "Refused"].includes(state));
    setText(find("#pause"), action ?? (state.startsWith("Paus") ? "Resume" : "Pause"));
  }

  /** @param {import("./client.js").Batch} batch */
  add({ lines, warnings, progress }) {
    this.#advance();
    this.count += lines.length;
    this.#seconds[this.#seconds.length - 1] += lines.length;
    this.#progress = Math.max(progress, this.limit ? this.count / this.limit : 0);
    for (const { code, detail } of warnings.slice(0, Math.max(0, MOST_WARNINGS - this.#warnings))) {
      find("#warnings ul").append(make("li", {}, `${code}: ${detail}`));
    }
    this.#warnings += warnings.length;
  }

  draw() {
    this.#advance();
    setText(find("#count"), grouped(this.count));
    setText(find("#rate"), rounded(this.#rate()));
    find("#progress").value = this.#progress;
    find("#rate-chart path").setAttribute("d", bars(this.#seconds));
    find("#warnings").hidden = !this.#warnings;
    const cut = this.#warnings > MOST_WARNINGS ? `; the first ${MOST_WARNINGS} are listed` : "";
    setText(find("#warnings summary"), counted(this.#warnings, "warning") + cut);
  }

  /** It is that of the last few seconds or, once complete, of the whole run. */
  #rate() {
    if (this.state === "Complete") return this.count / Math.max(0.001, this.#ranFor / 1000);
    if (!this.isRunning) return 0;
    const past = this.#seconds.slice(0, -1).slice(-AVERAGED_SECONDS);
    return past.length ? past.reduce((a, b) => a + b) / past.length : this.#seconds[0];
  }

  #advance() {
    const passed = Math.floor((performance.now() - this.#secondBegan) / 1000);
    if (!this.isRunning || !passed) return;
    this.#secondBegan += 1000 * passed;
    const fresh = Array(Math.min(passed, CHART_SECONDS)).fill(0);
    this.#seconds = [...this.#seconds, ...fresh].slice(-CHART_SECONDS);
  }
}

/**
 * The scale is a square root, so that a replay's burst does not flatten the live rate after it.
 * @param {number[]} counts
 */
function bars(counts) {
  const most = Math.max(1, ...counts);
  const left = CHART_SECONDS - counts.length;
  return counts
    .map((count, at) => `M${3 * (left + at)} 32h2.2v${-30 * Math.sqrt(count / most)}h-2.2z`)
    .join("");
}
