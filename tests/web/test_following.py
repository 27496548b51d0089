"""The explorer on data that grows, and through faults."""

import re
import signal
import time

import pytest
from playwright.sync_api import expect

from tests.support.needs import needs_program
from tests.support.server import user, wait_until
from tests.web.explorer import ROWS, configure, enter, run, sign_in, top_values

pytestmark = needs_program("chromium")

FEED = 'kind = "feed"\nlive = true'
KEYED = f'{FEED}\nkey = "id"\ntime = "t"'
NOW = int(time.time())
CUSTOMERS = (
    "[plans.trial]\nmonthly_bytes = 5_000_000\nrequests_per_minute = 600\n"
    'grants.fleet = { delay = "15m" }\n'
    + user("trial", 'plan = "trial"')
    + user("leaver", "grants.quiet = {}")
)


def position(name, second, lat, lon, kind="position"):
    return f"t\t{second}\ttype\t{kind}\tid\t{name}\tlat\t{lat}\tlon\t{lon}\n"


@pytest.fixture(scope="module")
def server(serve_for_module):
    plain = dict.fromkeys(("ticks", "late", "short", "quiet"), (FEED, "n\t0\n"))
    datasets = plain | {
        "rows": (FEED, "".join(f"n\t{n}\n" for n in range(100))),
        "fleet": (KEYED, "".join(position(n % 3, NOW - 3000 + n, 50, n) for n in range(6))),
        "old": (
            KEYED,
            "".join(f"t\t{NOW - 200_000 + n}\tid\t{n // 1000}\n" for n in range(150_000)),
        ),
    }
    return serve_for_module(configure(serve_for_module.folder, datasets, CUSTOMERS))


def append(server, name, *lines):
    with (server.log.parent / name).open("a") as file:
        file.writelines(f"n\t{line}\n" if isinstance(line, int) else line for line in lines)


def test_a_follower_goes_on_across_a_restart_and_a_pause(page, server):
    state, cells = page.locator("#state"), page.locator(f"{ROWS} td")
    enter(page, server, "ticks", "Live", cursor="now", follow="true")
    append(server, "ticks", 1, 2)
    expect(cells).to_have_text(["1", "2"])
    server.kill()
    expect(state).to_have_text("Reconnecting")
    append(server, "ticks", 3)
    server.start()
    expect(cells).to_have_text(["1", "2", "3"])

    page.click("#pause")
    wait_until(lambda: re.search(r'"ticks".*"client_left"', server.log.read_text()))
    append(server, "ticks", 4)
    page.click("#pause")
    append(server, "ticks", 4)
    expect(cells).to_have_text(["1", "2", "3", "4", "4"])
    expect(page.locator("#top .scope")).to_contain_text("5 records in the table, as they arrive")
    assert top_values(page) == {"4": "2", "1": "1", "2": "1", "3": "1"}
    expect(state).to_have_text("Live")


def test_a_pause_before_the_first_reply_loses_nothing(page, server):
    enter(page, server, "late", "Live", cursor="now", follow="true")
    held = []
    page.route("**/stream", lambda route: held.append(route), times=1)
    page.click("#query .primary")
    page.click("#pause")
    expect(page.locator("#state")).to_have_text("Pausing")
    wait_until(lambda: page.evaluate("0") or held)[0].continue_()
    expect(page.locator("#state")).to_have_text("Paused")
    append(server, "late", 1)
    page.click("#pause")
    expect(page.locator(f"{ROWS} td")).to_have_text(["1"])


def test_the_table_follows_after_a_record_was_open_and_resume_takes_an_edit(page, server):
    enter(page, server, "rows", "Live")
    page.locator(ROWS).last.click()
    expect(page.locator("#record dd")).to_have_text("99")
    page.keyboard.press("Escape")
    append(server, "rows", 100)
    expect(page.locator(f"{ROWS} td").last).to_have_text("100")
    page.locator(".scroller").press("Home")
    page.get_by_role("button", name="Follow the newest").click()
    expect(page.locator(f"{ROWS} td").last).to_have_text("100")

    page.click("#pause")
    page.fill("[name=where]", "n = 7")
    expect(page.locator("#edited")).to_be_visible()
    page.click("#pause")
    expect(page.locator(f"{ROWS} td")).to_have_text(["7"])
    expect(page.locator("#edited")).to_be_hidden()


def test_a_keyed_feed_opens_on_its_current_state_and_ended_flights_leave(page, server):
    enter(page, server, "fleet", "Live")
    lons, shown = page.locator(f"{ROWS} td:last-child"), page.locator("#map .note")
    expect(lons).to_have_text(["3", "4", "5"])
    expect(shown).to_have_text("3 shown")
    append(
        server, "fleet", position(1, NOW - 2990, 50, 9), position(2, NOW - 2990, 50, 8, "arrival")
    )
    expect(lons).to_have_text(["3", "9", "8"])
    expect(shown).to_have_text("2 shown")
    wait_until(lambda: top_values(page) == {"position": "2", "arrival": "1"})
    append(server, "fleet", position(0, NOW - 2000, 50, 1), position(0, NOW - 1999, 50, 2))
    expect(shown).to_have_text("1 shown")
    enter(page, server, "fleet", where="")
    expect(shown).to_have_text("3 shown")


def test_the_present_of_a_stopped_feed_is_its_newest_records(page, server):
    enter(page, server, "old", "Live")
    expect(page.locator("[name=since]")).to_have_value("-42h")
    expect(page.locator(f"{ROWS} td").last).to_have_text("149")
    assert 100 <= int(page.inner_text("#count")) < 110


def test_a_customer_sees_their_plan(page, server):
    enter(page, server, "fleet", "Live", key="trial")
    expect(page.locator("#terms")).to_have_text("delayed by 15 minutes")
    page.get_by_role("button", name="trial · trial").click()
    limits = re.compile(r"Data this month[1-9][\d.]* k?B of 5 MB.*Requests a minute600")
    expect(page.locator("#account dl")).to_have_text(limits)
    expect(page.locator("#account tbody td").nth(2)).to_have_text("3")


def test_a_truncated_file_is_started_again(page, server):
    enter(page, server, "short", "Live")
    append(server, "short", 1, 2)
    expect(page.locator("#count")).to_have_text("3")
    page.click("#pause")
    with (server.log.parent / "short").open("r+") as file:
        file.truncate(4)
    page.click("#pause")
    page.get_by_role("button", name="Start again").click()
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator(f"{ROWS} td")).to_have_text(["0"])


def test_an_ended_key_is_asked_for_and_the_query_kept(page, server):
    enter(page, server, "quiet", "Live", key="leaver")
    run(page, where="n = 0")
    config = server.log.with_name("config0.toml")
    config.write_text(config.read_text() + "expires = 2001-01-01\n")  # The last user's.
    server.process.send_signal(signal.SIGHUP)
    expect(page.locator("#gate-error")).to_contain_text("key")
    sign_in(page)
    expect(page.locator("[name=where]")).to_have_value("n = 0")
    expect(page.locator("#count")).to_have_text("1")


def test_a_server_that_is_down_is_waited_for(page, server):
    page.goto("about:blank")
    page.goto(f"{server.url}/#dataset=quiet")
    expect(page.locator("#key")).to_be_focused()
    page.route("**/v1/**", lambda route: route.abort())
    sign_in(page)
    expect(page.locator("#gate-error")).to_contain_text("failed; is the server up? Trying again")
    page.unroute_all()
    expect(page.locator("#state")).to_have_text("Live")
