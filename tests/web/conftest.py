import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
WATCH_POLICY = "addEventListener('securitypolicyviolation', (e) => complain(e.violatedDirective))"


# Playwright occupies the thread's event loop, so it must be gone before another folder runs.
@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def tab(browser):
    """Shared, since opening one costs more than most tests do."""
    with browser.new_page(permissions=["clipboard-read", "clipboard-write"]) as tab:
        tab.on("pageerror", lambda error: tab.complaints.append(error.stack))
        tab.expose_function("complain", lambda directive: tab.complaints.append(directive))
        tab.add_init_script(WATCH_POLICY)
        yield tab


@pytest.fixture
def page(tab):
    """Fails its test on an uncaught error or a violation of the content security policy."""
    tab.complaints = []
    tab.set_viewport_size({"width": 1000, "height": 700})
    tab.emulate_media(color_scheme="light")
    tab.mouse.move(0, 0)
    yield tab
    tab.unroute_all()
    assert tab.complaints == []


@pytest.fixture
def phone(browser):
    size = {"width": 360, "height": 740}
    phone = browser.new_page(viewport=size, has_touch=True, is_mobile=True)
    errors = []
    phone.on("pageerror", lambda error: errors.append(error.stack))
    yield phone
    phone.close()
    assert errors == []
