/** A record's values stay as they were sent. JSON.parse would round numbers, and sort some keys. */

/**
 * @typedef {string | boolean | null | Digits | any[] | Members} Value
 * @typedef {Map<string, any>} Members An object, each of whose members is a Value.
 */

const TOKEN = /[\s,:]*("[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}]+)/y;
const WORDS = new Map(Object.entries({ true: true, false: false, null: null }));
const RESERVED = /^_+(stream|cursor)$/;

/** It keeps a number, as it was written. */
export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** @param {string} line Valid JSON for an object. @returns {Members} */
export function parseRecord(line) {
  TOKEN.lastIndex = 0;
  const next = () => /** @type {RegExpExecArray} */ (TOKEN.exec(line))[1];
  /** @param {string} token @returns {any} */
  const read = (token) => {
    if (token === "[") {
      const items = [];
      while ((token = next()) !== "]") items.push(read(token));
      return items;
    }
    if (token === "{") {
      const members = new Map();
      while ((token = next()) !== "}") members.set(read(token), read(next()));
      return members;
    }
    if (token[0] === '"') return JSON.parse(token);
    return WORDS.has(token) ? WORDS.get(token) : new Digits(token);
  };
  return read(next());
}

/** Returns the name by which a query asks for a record's key. @param {string} key */
export function asQueried(key) {
  return RESERVED.test(key) ? key.slice(1) : key;
}

/**
 * Returns the dotted names of the values in some records, in the order in which they first come.
 * @param {{line: string}[]} entries @param {boolean} entersLists Whether a list's objects count.
 */
export function fieldsIn(entries, entersLists) {
  /** @type {Set<string>} */
  const names = new Set();
  /** @param {string} name @param {unknown} value */
  const walk = (name, value) => {
    if (Array.isArray(value)) {
      names.add(name);
      if (entersLists) value.forEach((item) => item instanceof Object && walk(name, item));
    } else if (value instanceof Object) {
      for (const [key, inner] of Object.entries(value)) walk(`${name}.${key}`, inner);
    } else {
      names.add(name);
    }
  };
  for (const { line } of entries) {
    for (const [key, value] of Object.entries(JSON.parse(line))) walk(asQueried(key), value);
  }
  return [...names];
}

/**
 * Returns what a summary would count: each item of a list, and no null.
 * @param {any} record As either parser gives it. @param {string} field @returns {any[]}
 */
export function valuesIn(record, field) {
  /** @type {any[]} */
  const found = [];
  /** @param {any} value @param {string | undefined} path */
  const gather = (value, path) => {
    if (Array.isArray(value)) return value.forEach((item) => gather(item, path));
    if (value === null || value === undefined) return;
    if (path === undefined) return void found.push(value);
    if (typeof value !== "object" || value instanceof Digits) return;
    /** @param {string} key */
    const member = (key) =>
      value instanceof Map ? value.get(key) : Object.hasOwn(value, key) ? value[key] : undefined;
    gather(member(path), undefined);
    // A key may itself hold dots.
    for (let dot = path.indexOf("."); dot >= 0; dot = path.indexOf(".", dot + 1)) {
      gather(member(path.slice(0, dot)), path.slice(dot + 1));
    }
  };
  gather(record, RESERVED.test(field) ? `_${field}` : field);
  return found;
}

/**
 * Returns a field's values as texts. Only numbers need the slower parser.
 * @param {string} line @param {string} field
 */
export function textsIn(line, field) {
  const values = valuesIn(JSON.parse(line), field);
  if (values.every((value) => typeof value === "string")) return /** @type {string[]} */ (values);
  return valuesIn(parseRecord(line), field).map(textOf);
}

/** @param {Value} value @returns {string} */
export function textOf(value) {
  return typeof value === "string" ? value : jsonOf(value);
}

/** @param {Value} value @returns {string} */
function jsonOf(value) {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(", ")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${[...value].map(([key, inner]) => `${jsonOf(key)}: ${jsonOf(inner)}`).join(", ")}}`;
}

/**
 * Returns epoch seconds, if the value can mean nothing else whatever the settings.
 * @param {unknown} value
 */
export function secondsOf(value) {
  const text = String(value);
  if (/^\d{10,19}(\.\d+)?$/.test(text)) {
    const number = Number(text);
    return number / (number < 1e11 ? 1 : number < 1e14 ? 1e3 : number < 1e17 ? 1e6 : 1e9);
  }
  const iso = text.match(/^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?)(Z|[+-]\d\d:\d\d)?)?$/);
  return iso ? Date.parse(`${iso[1]}T${iso[2] ?? "00:00"}${iso[3] ?? "Z"}`) / 1000 : NaN;
}
