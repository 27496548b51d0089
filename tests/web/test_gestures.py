"""The map under a wheel and under fingers, and the page on a phone."""

import math

import pytest
from playwright.sync_api import expect

from streamapi.demo.variants import vcf_lines
from tests.support.needs import needs_program
from tests.support.server import wait_until
from tests.web.explorer import ROWS, configure, enter

pytestmark = needs_program("chromium")

# Two in the Sahara, and one far out in the Pacific.
PLACES = "id\t \tlat\t23\tlon\t5\nid\t  \tlat\t23\tlon\t25\nid\t   \tlat\t-20\tlon\t-120\n"
PIXELS = """(canvas) => {
  const {width, height} = canvas;
  const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
  const dots = [];
  for (let at = 0; at < data.length; at += 4) {
    const [x, y] = [at / 4 % width, Math.floor(at / 4 / width)];
    const isNew = () => dots.every((dot) => Math.hypot(dot.x - x, dot.y - y) > 7);
    if (data[at + 3] > 200 && data[at + 2] - data[at] > 80 && isNew()) {
      dots.push({x, y, isOnLand: data[at - 4 * 5 + 3] === 255});
    }
  }
  return dots.sort((a, b) => a.x - b.x);
}"""
SMALL = """(all) => all
  .filter((each) => each.checkVisibility())
  .filter((each) => {
    const {width, height} = (each.closest(".check") ?? each).getBoundingClientRect();
    return height < 42 || width < (each.placeholder ? 80 : 42);
  })
  .map((each) => each.outerHTML.slice(0, 60))"""


@pytest.fixture(scope="module")
def server(serve_for_module):
    datasets = {
        "places": ('kind = "feed"\nkey = "id"\ntime = "t"\ntopic = "{id}"\nlive = true', PLACES),
        "genomes": ('kind = "vcf"', "".join(vcf_lines(variants=300, samples=5))),
    }
    return serve_for_module(configure(serve_for_module.folder, datasets))


def dots(page, count=None):
    def look():
        found = page.locator("canvas").evaluate(PIXELS)
        return found if count in (None, len(found)) else None

    return wait_until(look)


def spread(page):
    found = dots(page)
    return found[-1]["x"] - found[-2]["x"] if len(found) > 1 else 0


def on_page(page, dot):
    box = page.locator("canvas").bounding_box()
    return box["x"] + dot["x"], box["y"] + dot["y"]


def test_the_land_lies_where_it_should(page, server):
    enter(page, server, "places", "Live")
    wait_until(lambda: [dot["isOnLand"] for dot in dots(page, 3)] == [False, True, True])


def test_the_wheel_zooms_about_the_pointer(page, server):
    enter(page, server, "places", "Live")
    held, before = dots(page, 3)[-1], spread(page)
    page.mouse.move(*on_page(page, held))
    page.mouse.wheel(0, -300)
    wait_until(lambda: spread(page) > 1.7 * before)
    assert math.dist(on_page(page, dots(page)[-1]), on_page(page, held)) < 6


def test_plus_zooms_in_on_something(page, server):
    enter(page, server, "places", "Live")
    dots(page, 3)
    for _ in range(8):
        page.get_by_role("button", name="Zoom in").click()
    assert dots(page, 1)[0]["isOnLand"]


def test_a_pinch_zooms(phone, server):
    enter(phone, server, "places", "Live")
    phone.locator("canvas").scroll_into_view_if_needed()
    (x, y), before = on_page(phone, dots(phone, 3)[-1]), spread(phone)
    touch = phone.context.new_cdp_session(phone)
    for kind, reach in ("touchStart", 20), ("touchMove", 30), ("touchMove", 40), ("touchEnd", 0):
        fingers = [{"x": x, "y": y + side * reach, "id": side + 1} for side in (-1, 1) if reach]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    wait_until(lambda: 1.7 * before < spread(phone) < 2.3 * before)


def test_a_tap_narrows_to_a_bar_and_opens_a_record(phone, server):
    enter(phone, server, "genomes")
    bar = phone.locator('.bars div[style*="100%"]').first
    bar.wait_for()
    most = phone.inner_text("#density .note").split()[-3]
    bar.tap()
    expect(phone.locator("#count")).to_have_text(most)
    phone.locator(ROWS).first.tap()
    expect(phone.locator("#genotypes tbody tr")).to_have_count(5)


@pytest.mark.parametrize(("dataset", "state"), [("places", "Live"), ("genomes", "Complete")])
def test_every_control_fits_a_finger(phone, server, dataset, state):
    enter(phone, server, dataset, state)
    phone.tap("#show-options")
    expect(phone.locator("#top li").first).to_be_visible()
    assert phone.locator("input, button, select, summary").evaluate_all(SMALL) == []
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
