"""The docs' JavaScript, run as printed in a page of another origin."""

import pytest

from tests.docs.examples import each_example
from tests.docs.world import KEYS, World, localised
from tests.support.needs import needs_program

pytestmark = [
    needs_program("chromium"),
    needs_program("openssl"),
]

GIVEN = """([server, key]) => {
  const draw = (record) => { window.drawn = record; };
  Object.assign(window, {server, key, draw});
  console.log = draw;
}"""


@pytest.fixture(scope="module")
def world(serve_for_module):
    return World(serve_for_module)


@each_example("js")
def test_an_example_gets_a_record(example, world, page):
    page.goto(f"http://localhost:{world.server.port}/healthz")
    page.evaluate(GIVEN, [world.server.url, KEYS[0]])
    with world.growing():
        page.add_script_tag(content=localised(example.code, world.ports), type="module")
        page.wait_for_function("() => window.drawn?.ident")
    assert page.evaluate("drawn.ident").startswith("UAL")
    page.goto("about:blank")
