/** A query is copied from this dialog. */

import { find } from "./dom.js";
import { asAsyncio, asCurl, asPython } from "./snippets.js";

const dialog = find("#code");
const note = find(".note", dialog);

/** @param {import("./snippets.js").Request} request */
export function showCode(request) {
  find("#curl").textContent = asCurl(request);
  find("#python").textContent = asPython(request);
  find("#asyncio").textContent = asAsyncio(request);
  note.textContent = request.needsKey ? "Your key is left out: set STREAMAPI_KEY to it." : "";
  dialog.showModal();
}

for (const button of dialog.querySelectorAll("button[value]")) {
  const label = button.textContent;
  button.addEventListener("blur", () => (button.textContent = label));
  button.addEventListener("click", async () => {
    const code = find(`#${button.value}`);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that are served without TLS.
      getSelection()?.selectAllChildren(code);
      note.textContent = "The code is selected: press Ctrl+C or ⌘C to copy it.";
    }
  });
}
