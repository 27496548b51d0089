/** Samples are browsed and picked in this dialog. */

import { find, make } from "./dom.js";
import { grouped, listWord, namesIn } from "./text.js";

const AT_A_TIME = 300;

const dialog = find("#samples");
const search = find("[type=search]", dialog);

/** @param {string[]} samples @param {string} typed @param {(list: string) => void} onPick */
export function pickSamples(samples, typed, onPick) {
  const picked = new Set(namesIn(typed).filter(Boolean));
  let listed = AT_A_TIME;
  /** Several words, as from a pasted list, find each of them. */
  const found = () => {
    const words = search.value.toLowerCase().match(/[^\s,;]+/g) ?? [""];
    const fits = (/** @type {string} */ name) =>
      words.some((/** @type {string} */ word) => name.includes(word));
    return samples.filter((name) => fits(name.toLowerCase()));
  };
  const count = () => {
    const all = grouped(samples.length);
    const text = picked.size
      ? `${grouped(picked.size)} of ${all} picked`
      : `None picked means all ${all}`;
    find(".note", dialog).textContent = text;
  };
  /** @param {string} name */
  const row = (name) => {
    const box = make("input", { type: "checkbox", checked: picked.has(name) });
    box.onchange = () => {
      if (box.checked) picked.add(name);
      else picked.delete(name);
      count();
    };
    return make("label", { className: "check", title: name }, box, make("span", {}, name));
  };
  const draw = () => {
    const names = found();
    find(".names", dialog).replaceChildren(...names.slice(0, listed).map(row));
    find("[value=more]", dialog).hidden = names.length <= listed;
    find("[value=all]", dialog).textContent = `Pick these ${grouped(names.length)}`;
    count();
  };
  /** @type {Record<string, () => void>} */
  const actions = {
    more: () => (listed += AT_A_TIME),
    all: () => found().forEach((name) => picked.add(name)),
    none: () => picked.clear(),
    use: () => {
      dialog.close();
      onPick([...picked].map(listWord).join(","));
    },
  };
  for (const [name, act] of Object.entries(actions)) {
    find(`[value=${name}]`, dialog).onclick = () => (act(), draw());
  }
  search.value = "";
  search.oninput = draw;
  draw();
  dialog.showModal();
}
