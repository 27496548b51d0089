/** These helpers write records, counts and messages as people read them. */

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export const grouped = (number) => whole.format(number);

/** @param {number} number */
export const rounded = (number) => (number < 10_000 ? grouped(number) : compact.format(number));

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text @param {number} most */
export function clipped(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** The server's messages are clauses, which may begin with a file's name. @param {string} clause */
export function sentence(clause) {
  const text = clause.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  return /[.?]$/.test(text) ? text : `${text}.`;
}

/** @param {number} bytes */
export function sized(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Writes it in the largest unit that divides it. @param {number} seconds */
export function duration(seconds) {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, size] = units.find(([, each]) => seconds % each === 0) ?? ["second", 1];
  return `${seconds / size} ${unit}${seconds === size ? "" : "s"}`;
}

/** An input drops line breaks, so they stand there as their symbols. @param {string} text */
export const withBreaksShown = (text) => text.replaceAll("\n", "␊").replaceAll("\r", "␍");

/** @param {string} text */
export const withBreaksRestored = (text) => text.replaceAll("␊", "\n").replaceAll("␍", "\r");

/** Returns the names in a list such as `id, "Price, EUR"`. @param {string} text */
export function namesIn(text) {
  const items = `${text},`.matchAll(/\s*(?:"((?:[^"]|"")*)"\s*|([^,]*)),/g);
  return [...items].map(([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? bare.trim());
}

/** Returns a name as such a list must spell it. @param {string} name */
export function listWord(name) {
  return /^["\s]|,|\s$/.test(name) ? `"${name.replaceAll('"', '""')}"` : name;
}

/** Returns a name or a value, as a `where` expression must spell it. @param {string} text */
export function expressionWord(text) {
  const isBare = /^[\w.-]+$/.test(text) && !/^(and|or|not|in|has)$/i.test(text);
  return isBare ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
}
