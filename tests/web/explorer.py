"""Steps that a person takes in the explorer."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from streamapi.engine.service import hash_key

KEY = "a-key-to-keep-secret"
ROWS = "#records tbody tr"
_FOLLOW_IF_SIGNED_IN = """([url, key, address]) => {
  if (location.origin !== url || window.testKey !== key) return false;
  history.pushState(null, "", address);
  return dispatchEvent(new Event("popstate"));
}"""


def sign_in(page, key=KEY):
    page.fill("#key", key)
    page.keyboard.press("Enter")


def enter(page, server, dataset="orders", state="Complete", key=KEY, **query):
    """Follows a link. A page that has the key already is not loaded again, which is slow."""
    address = f"#{urlencode({'dataset': dataset, **query})}"
    if not page.evaluate(_FOLLOW_IF_SIGNED_IN, [server.url, key, address]):
        page.goto("about:blank")
        page.goto(f"{server.url}/{address}")
        page.evaluate("(key) => window.testKey = key", key)
        sign_in(page, key)
    expect(page.locator("#results")).to_be_visible()
    expect(page).to_have_title(re.compile(re.escape(dataset)))
    expect(page.locator("#state")).to_have_text(state)


def run(page, **inputs):
    for name, value in inputs.items():
        page.fill(f"#query [name={name}]", value)
    page.keyboard.press("Enter")


def cells(page, selector):
    """The texts of a table, by row."""
    read = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return page.locator(f"{selector} tr").evaluate_all(read)


def top_values(page):
    read = "(rows) => rows.map((row) => [...row.children].map((part) => part.textContent))"
    return dict(page.locator("#top li button").evaluate_all(read))


def configure(folder, datasets, users=""):
    """Writes each dataset's file, and returns a configuration in which KEY may see them all."""
    config, grants = "", ""
    for name, (settings, text) in datasets.items():
        file = name if name.isalpha() else "markup"
        (folder / file).write_text(text)
        config += f'[datasets."{name}"]\npath = "{file}"\n{settings}\n'
        grants += f'grants."{name}" = {{}}\n'
    return f'{config}[users.ann]\nkey_sha256 = "{hash_key(KEY)}"\n{grants}{users}'
