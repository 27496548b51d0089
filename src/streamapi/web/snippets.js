/** A query becomes curl or Python. No snippet holds the key: each reads it from the environment. */

/**
 * @typedef {object} Request
 * @property {string} server
 * @property {string} dataset
 * @property {import("./client.js").Query} query
 * @property {boolean} needsKey
 */

// A terminal acts on these when they are pasted, even inside quotes, or shows them misleadingly.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** It is quoted for a POSIX shell. @param {Request} request */
export function asCurl({ server, dataset, query, needsKey }) {
  const url = `${server}/v1/datasets/${encodeURIComponent(dataset)}/stream`;
  const parts = [`curl -sSNG --compressed ${shellWord(url)}`];
  if (needsKey) parts.push('-H "Authorization: Bearer $STREAMAPI_KEY"');
  // In a URL, a comma would part such a name in two.
  const lists = [query.fields, query.samples].filter(Array.isArray);
  if (lists.flat().some((name) => name.includes(","))) {
    parts[0] = parts[0].replace("-sSNG", "-sSN");
    return [
      ...parts,
      `--data-binary ${shellWord(JSON.stringify(query).replace(UNPRINTABLE, escaped))}`,
    ].join(" \\\n  ");
  }
  for (const [name, given] of Object.entries(query)) {
    for (const value of [given].flat().map(String)) {
      parts.push(
        value.match(UNPRINTABLE)
          ? `--data ${shellWord(`${name}=${encodeURIComponent(value)}`)}`
          : `--data-urlencode ${shellWord(`${name}=${value}`)}`,
      );
    }
  }
  return parts.join(" \\\n  ");
}

/** @param {Request} request */
export function asPython(request) {
  return [...imports(request), "import streamapi", "", ...loop(request, "Client", "")].join("\n");
}

/** @param {Request} request */
export function asAsyncio(request) {
  return [
    ...imports(request, "import asyncio"),
    "import streamapi",
    "\n",
    "async def main():",
    ...loop(request, "AsyncClient", "async ").map((line) => `    ${line}`),
    "\n",
    "asyncio.run(main())",
  ].join("\n");
}

/** @param {Request} request @param {string[]} lines */
function imports({ needsKey }, ...lines) {
  if (needsKey) lines.push("import os");
  return lines.length ? [...lines, ""] : [];
}

/** @param {Request} request @param {string} client @param {string} prefix */
function loop({ server, dataset, query, needsKey }, client, prefix) {
  const key = needsKey ? ', key=os.environ["STREAMAPI_KEY"]' : "";
  const keywords = Object.entries(query).map(([name, value]) => `${name}=${pythonValue(value)}`);
  return [
    `${prefix}with streamapi.${client}(${pythonValue(server)}${key}) as client:`,
    `    ${prefix}for record in client.stream(`,
    ...[pythonValue(dataset), ...keywords].map((argument) => `        ${argument},`),
    "    ):",
    "        print(record)",
  ];
}

/** Escapes it for JSON. @param {string} character */
function escaped(character) {
  return character.replace(
    /[^]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** @param {string} text */
function shellWord(text) {
  return /^[\w.,:/=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {unknown} value @returns {string} */
function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  // JSON's escapes are all Python's too.
  return JSON.stringify(value).replace(
    UNPRINTABLE,
    (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`,
  );
}
