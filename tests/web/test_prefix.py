from playwright.sync_api import expect

from tests.server.site import FEED, append, flights
from tests.support.needs import needs_program

pytestmark = needs_program("chromium")


def test_the_explorer_asks_for_nothing_outside_its_prefix(page, serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    config = '[server]\npublic_url = "https://example.com/api"\n' + FEED.replace("live = true", "")
    server, asked = serve(config), []
    page.route("**", lambda route: (asked.append(route.request.url), route.continue_()))
    page.goto(f"{server.url}/api")
    page.get_by_role("radio", name="f").first.check()
    expect(page.locator("#state")).to_have_text("Complete")
    assert any("/v1/datasets/f/stream" in url for url in asked)
    assert all(url.startswith(f"{server.url}/api") for url in asked)
