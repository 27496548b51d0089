/** This panel charts variants along a contig, or records over time. A bar narrows the query. */

import { StreamError } from "./client.js";
import { find, make } from "./dom.js";
import { SummaryPanel } from "./summary-panel.js";
import { histogramTally, NUMBER_WIDTHS, TIME_WIDTHS } from "./tallies.js";
import { counted, expressionWord, grouped, sentence } from "./text.js";
import { secondsOf, valuesIn } from "./values.js";

/**
 * @typedef {import("./run.js").Run} Run
 * @typedef {Record<string, unknown>} Query
 * @typedef {{start: number, end: number, count: number}} Bar
 * @typedef {object} Axis
 * @property {string} noun
 * @property {(at: number) => string} label
 * @property {(bar: Bar) => Query} narrowed
 */

const PIXELS_A_BAR = matchMedia("(pointer: coarse)").matches ? 14 : 5;
const MOST_CONTIGS = 5000;

export class Density {
  #plot = find("#density .bars");
  #labels = find("#density .axis");
  #contig = find("#density select");
  #panel = new SummaryPanel("#density", () => this.#draw([]));
  /** @type {Bar[]} */
  #bars = [];
  /** @type {Axis} */
  #axis = TIME;
  #chosen = -1;
  #overview = "";

  /** @param {(query: Query) => void} onChoose */
  constructor(onChoose) {
    const plot = this.#plot;
    const narrow = () =>
      this.#chosen >= 0 && onChoose(this.#axis.narrowed(this.#bars[this.#chosen]));
    const point = (/** @type {MouseEvent} */ { clientX }) => this.#choose(this.#barAt(clientX));
    plot.addEventListener("pointermove", point);
    // A finger has left the bar by the time of its click.
    plot.addEventListener("click", (/** @type {MouseEvent} */ event) => {
      point(event);
      narrow();
    });
    for (const name of ["pointerleave", "blur"])
      plot.addEventListener(name, () => this.#choose(-1));
    plot.addEventListener("keydown", (/** @type {KeyboardEvent} */ { key }) => {
      if (key === "ArrowRight") this.#choose(Math.min(this.#chosen + 1, this.#bars.length - 1));
      if (key === "ArrowLeft" && this.#chosen > 0) this.#choose(this.#chosen - 1);
      if (key === "Enter") narrow();
    });
  }

  clear() {
    this.#panel.say();
  }

  refresh() {
    this.#panel.refresh();
  }

  /** @param {Run} run @param {string} field */
  showTimes(run, field) {
    find("#density-title").textContent = "Over time";
    this.#contig.hidden = true;
    const tally = histogramTally(field, TIME_WIDTHS, (record) => {
      const [value] = valuesIn(record, field);
      return value === undefined ? undefined : secondsOf(value);
    });
    const question = this.#question(field, {}, TIME);
    this.#panel.show(run, run.sends(field) ? { ...question, tally } : question);
  }

  /** Begins with the contig of the first record. @param {Run} run */
  async showVariants(run) {
    find("#density-title").textContent = "Density";
    this.#contig.hidden = true;
    const [first] = run.held.entries;
    if (!first) return void this.#panel.say("No record matches.");
    if (run.sends("chrom")) return this.#showContig(run, JSON.parse(first.line).chrom, true);
    const signal = this.#panel.say("Counting…");
    try {
      const { top } = await run.summarise({ top: ["chrom"], limit: 1 }, { signal });
      if (!signal.aborted) this.#showContig(run, top.chrom[0].value, true);
    } catch (error) {
      if (!(error instanceof StreamError) && !signal.aborted) throw error;
      if (!signal.aborted) this.#panel.say(sentence(/** @type {Error} */ (error).message));
    }
  }

  /** @param {Run} run @param {string} contig @param {boolean} isFirst */
  #showContig(run, contig, isFirst) {
    const names = new Set([...(run.dataset.contigs ?? []).slice(0, MOST_CONTIGS), contig]);
    this.#contig.hidden = false;
    if (isFirst) {
      const options = [...names].map((name) => new Option(name, name, false, name === contig));
      this.#contig.replaceChildren(...options);
    }
    this.#contig.onchange = () => this.#showContig(run, this.#contig.value, false);
    // A region lets an index skip the other contigs; but a second one would add to the first.
    const onContig = run.query.region
      ? { where: [run.query.where ?? [], `chrom = ${expressionWord(contig)}`].flat() }
      : { region: contig };
    const question = this.#question("pos", onContig, {
      noun: "variant",
      label: grouped,
      narrowed: ({ start, end }) => ({ region: `${contig}:${Math.max(1, start)}-${end - 1}` }),
    });
    if (run.sends("chrom") && run.sends("pos")) {
      question.tally = histogramTally("pos", NUMBER_WIDTHS, ({ chrom, pos }) =>
        chrom === contig ? pos : undefined,
      );
    }
    // The table may have stopped short of another contig.
    if (!isFirst && run.hasMore) this.#panel.ask(run, question, true);
    else this.#panel.show(run, question);
  }

  /**
   * @param {string} field @param {Query} filters @param {Axis} axis
   * @returns {import("./summary-panel.js").Question}
   */
  #question(field, filters, axis) {
    return {
      wanted: { ...filters, histogram: [field] },
      none: `No record has a ${field} to draw.`,
      draw: ({ count, histogram }) => {
        const { width, bins } = histogram[field];
        if (!bins.length) return "";
        const bars = regroup(bins, width, Math.max(20, this.#plot.clientWidth / PIXELS_A_BAR));
        const most = Math.max(...bars.map((bar) => bar.count));
        const chosen = Math.min(this.#chosen, bars.length - 1);
        this.#axis = axis;
        this.#overview = `${counted(count, axis.noun)}, at most ${grouped(most)} a bar`;
        this.#draw(bars, most);
        this.#choose(chosen);
        return this.#panel.note.textContent;
      },
    };
  }

  /** Returns the nearest bar that holds anything. @param {number} clientX */
  #barAt(clientX) {
    const { left, width } = this.#plot.getBoundingClientRect();
    const place = ((clientX - left) / width) * this.#bars.length - 0.5;
    const distances = this.#bars.map(({ count }, at) => (count ? Math.abs(at - place) : Infinity));
    return distances.indexOf(Math.min(...distances));
  }

  /** @param {Bar[]} bars */
  #draw(bars, most = 1) {
    this.#bars = bars;
    this.#chosen = -1;
    const columns = bars.map(({ count }) => {
      const column = make("div");
      column.style.setProperty("--height", count ? `max(2px, ${(100 * count) / most}%)` : "0");
      return column;
    });
    this.#plot.replaceChildren(...columns);
    const ends = bars.length ? [bars[0].start, bars[bars.length - 1].end] : [];
    this.#labels.replaceChildren(...ends.map((at) => make("span", {}, this.#axis.label(at))));
  }

  /** @param {number} index */
  #choose(index) {
    if (!this.#bars.length) return;
    this.#plot.children[this.#chosen]?.classList.remove("chosen");
    this.#plot.children[index]?.classList.add("chosen");
    this.#chosen = index;
    const bar = this.#bars[index];
    const { noun, label } = this.#axis;
    this.#panel.note.textContent = bar
      ? `${counted(bar.count, noun)} from ${label(bar.start)}`
      : this.#overview;
  }
}

/** @param {number} seconds */
function moment(seconds) {
  return new Date(1000 * seconds).toJSON()?.replace(".000Z", "Z") ?? String(seconds);
}

/** @type {Axis} */
const TIME = {
  noun: "record",
  label: (at) => moment(at).replace("T", " ").replace("Z", " UTC"),
  narrowed: ({ start, end }) => ({
    since: moment(start),
    until: moment(end),
    follow: false,
    cursor: false,
    last: "",
  }),
};

/**
 * Joins whole bins into at most `most` even bars, the empty ones too.
 * @param {{start: number, count: number}[]} bins @param {number} width @param {number} most
 * @returns {Bar[]}
 */
function regroup(bins, width, most) {
  const first = bins[0].start;
  const indexOf = (/** @type {{start: number}} */ bin) => Math.round((bin.start - first) / width);
  const span = indexOf(bins[bins.length - 1]) + 1;
  const joined = Math.ceil(span / most);
  const bars = Array.from({ length: Math.ceil(span / joined) }, (_, at) => ({
    start: first + at * joined * width,
    end: first + (at + 1) * joined * width,
    count: 0,
  }));
  for (const bin of bins) bars[Math.floor(indexOf(bin) / joined)].count += bin.count;
  return bars;
}
