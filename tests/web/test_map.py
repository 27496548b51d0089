"""A map of the demo's flights, as the manual has it, in a real browser."""

import time

from streamapi.demo.site import demo_site
from tests.support.needs import needs_program

pytestmark = needs_program("chromium")

POSITIONS = {"where": "type = position", "fields": "_c,id,lat,lon"}
MAP = """(queries) => {
  window.maps = {};
  for (const [user, query] of Object.entries(queries)) {
    const source = new EventSource(`/v1/datasets/flights/stream?${new URLSearchParams(query)}`);
    const map = maps[user] = {source, records: [], starts: []};
    source.addEventListener("start", () => map.starts.push(map.records.length));
    source.onmessage = (event) => map.records.push({...JSON.parse(event.data), at: Date.now()});
  }
}"""
DELAYS = {"premium": 0, "trial": 900}


def wait_for_second(page, moment):
    reached = "([user, moment]) => maps[user].records.at(-1)?._c >= moment"
    for user, delay in DELAYS.items():
        page.wait_for_function(reached, arg=[user, moment - delay], polling=50)


def test_a_map_has_every_flight_at_once_and_moves_across_a_restart(serve, page):
    with demo_site(0) as site:
        server = serve(None, "--config", site.config_path)
        page.goto(f"{server.url}/healthz")
        query = POSITIONS | {"latest": "true", "follow": "true", "format": "sse"}
        asked = int(time.time())
        page.evaluate(MAP, {user: query | {"key": site.keys[user]} for user in DELAYS})
        wait_for_second(page, asked)
        answered = time.time()
        wait_for_second(page, answered + 0.5)
        server.stop()
        server.start()
        wait_for_second(page, time.time())
        page.evaluate("Object.values(maps).forEach((map) => map.source.close())")

        for user, delay in DELAYS.items():
            got, starts = page.evaluate(f"[maps.{user}.records, maps.{user}.starts]")
            assert all(int(record["_c"]) + delay <= record.pop("at") / 1000 for record in got)
            whole = server.records("flights", key=site.keys[user], **POSITIONS)
            whole = whole[: whole.index(got[-1]) + 1]
            assert {each["id"]: each for each in got} == {each["id"]: each for each in whole}

            def between(records, since, until, delay=delay):
                return [each for each in records if since <= int(each["_c"]) + delay < until]

            state = between(got, 0, asked - 1)
            # How many flights have a public view, and have not just reported again, varies.
            assert len(state) == len({record["id"] for record in state}) > 20
            moves = between(got[: starts[1]], answered, 4e9)
            assert moves == between(whole, answered, 4e9)[: len(moves)] != []
            # Of what was written while the server was away, only each flight's last is owed.
            remaining = iter(whole)
            assert all(record in remaining for record in got)
            assert len(state) < starts[-1] < len(got)
    page.goto("about:blank")
