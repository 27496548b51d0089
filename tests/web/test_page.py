"""The explorer, used as a person would use it."""

import json
import os
import re
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from streamapi.demo.feed import feed_seconds
from streamapi.demo.variants import vcf_lines
from tests.support.needs import needs_program
from tests.support.server import user, wait_until
from tests.web.explorer import KEY, ROWS, cells, configure, enter, run, sign_in, top_values

pytestmark = needs_program("chromium")

MARKUP = "<img src=x onerror=alert(1)>"
ODD_NAME = f"{MARKUP}'#?%"
AWKWARD = 'it\'s "$(id)" `id` \\ !! %20 +&=@ é😀\x1b[2J\u202e'
FLOOD = 600_000
ACCENT_PIXELS = """(canvas) => {
  const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isSolidBlue = (red, at) => at % 4 === 0 && data[at + 3] > 200 && data[at + 2] - red > 80;
  return data.filter(isSolidBlue).length;
}"""


@pytest.fixture(scope="module")
def server(serve_for_module):
    seconds = feed_seconds(int(time.time()) - 60, 20)
    datasets = {
        "orders": (
            'kind = "table"\ntypes = { id = "integer", price = "number" }',
            "id\tcity\tprice\t2020\n"
            + "".join(
                f"{2**53 + 1 + n}\t{'Oslo' if n % 3 else 'New York'}\t1.50\t007\n"
                for n in range(90)
            )
            + "short\n",
        ),
        "flights": (
            'kind = "feed"\nlive = true\ntime = "_c"\nkey = "id"',
            "".join(line for _ in range(30) for line in next(seconds)),
        ),
        "genomes": ('kind = "vcf"', "".join(vcf_lines(variants=300, samples=5))),
        ODD_NAME: (
            'kind = "feed"\nkey = "ident"',
            f"{MARKUP}\t<b>bold</b>\t__proto__\tp\tident\t{MARKUP}\tlat\t1\tlon\t2\n"
            f"note\t{AWKWARD}\nnote\t{AWKWARD[:-5]}\n",
        ),
        "flood": (
            'kind = "feed"\nlive = true',
            "n\tfirst\n" + "n\t1\n" * (FLOOD - 2) + "n\tlast\n",
        ),
        "years": (
            'kind = "table"\nheader_row = 1',
            "".join(
                "\t".join([first, *map(str, range(1960, 2025))]) + "\n"
                for first in ["country", *(f"c{n}" for n in range(1500))]
            ),
        ),
        "nested": (
            'kind = "jsonl"',
            '{"note":"a\\r\\nb","to":{"city":"Oslo"},"items":[{"sku":"x","eur":1.50},{"sku":"y"}]}\n'
            '{"note":"ab","to":{"city":"Lima"},"items":[],"Price, EUR":2}\n',
        ),
    }
    lone = user("lone", "max_streams = 1\ngrants.flights = {}")
    return serve_for_module(configure(serve_for_module.folder, datasets, user("nobody") + lone))


def selection(page):
    return page.evaluate(
        "({name, value, selectionStart, selectionEnd} = document.activeElement,"
        " [name, value.slice(selectionStart, selectionEnd)])"
    )


def test_the_policy_stops_markup_and_other_origins(page, server):
    page.goto(server.url)
    page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch {} }")
    page.evaluate("(url) => fetch(url).catch(() => {})", f"http://localhost:{server.port}/healthz")
    wait_until(lambda: page.evaluate("0") or len(page.complaints) == 2)
    assert set(page.complaints) == {"require-trusted-types-for", "connect-src"}
    page.complaints.clear()
    for file in ("nothing.js", "..%2Fconfig.py", "index.html"):
        assert server.request(f"/web/{file}").status == 404


def test_the_key_is_checked_and_kept_out_of_urls_and_storage(page, server):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(server.url)
    for key, place, text in [
        ("wrong", "#gate-error", "not valid"),
        ("nobody", "#notice", "no dataset"),
    ]:
        page.fill("#key", key)
        page.keyboard.press("Enter")
        expect(page.locator(place)).to_contain_text(text)
    enter(page, server)
    page.click("#show-code")
    assert all(url.startswith(server.url) and KEY not in url for url in [*urls, page.url])
    assert page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert page.evaluate("sessionStorage.length") == 0
    assert KEY not in page.content() + page.input_value("#key")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Forget key").click()
    expect(page.locator("#key")).to_be_focused()
    expect(page.locator("#records")).to_be_hidden()


def test_a_table_shows_digits_as_sent_and_its_warnings(page, server):
    enter(page, server)
    expect(page.locator("#records thead th")).to_have_text(["#", "id", "city", "price", "2020"])
    first = page.locator(ROWS).first
    expect(first.locator("td")).to_have_text(["9007199254740993", "New York", "1.50", "007"])
    expect(page.locator("#warnings")).to_contain_text("malformed_line")
    page.get_by_role("radio", name="price").check()
    expect(page.locator("#top li code")).to_have_text(["1.50"])


def test_errors_are_shown_in_place(page, server):
    enter(page, server)
    for inputs, message, place in [
        ({"where": " city = 😀 nor id > 1"}, "expected", ["where", "nor"]),
        ({"where": "id > 1 and ctiy = Oslo"}, "did you mean 'city'", ["where", "ctiy"]),
        ({"where": "", "fields": "id,prize"}, "did you mean 'price'", ["fields", "prize"]),
        ({"fields": "", "limit": "many"}, "limit: must be a whole number", ["limit", ""]),
        ({"limit": "1,000", "where": "id > 30000)"}, "there is no ( for", ["where", ")"]),
        ({"where": "id > 30,000"}, "a number has no commas", ["where", ",000"]),
        ({"where": "id > 30ft"}, "holds numbers", ["where", "30ft"]),
    ]:
        run(page, **inputs)
        expect(page.locator("#query-error")).to_contain_text(message)
        expect(page.locator("[aria-invalid]")).to_be_focused()
        assert selection(page) == place
    run(page, limit="", where="city = Lima")
    expect(page.locator("#records .empty")).to_have_text("No record matches this query.")
    expect(page.locator("#query-error")).to_be_hidden()


def test_markup_stays_text(page, server):
    enter(page, server, ODD_NAME)
    expect(page.locator("#datasets")).to_contain_text(MARKUP)
    expect(page.locator("#fields")).to_contain_text(MARKUP)
    expect(page.locator("#records thead")).to_contain_text(f"{MARKUP}__proto__")
    expect(page.locator("#top li code")).to_have_text([MARKUP])
    page.locator(ROWS).first.click()
    expect(page.locator("#record dd").first).to_have_text("<b>bold</b>")
    page.keyboard.press("Escape")
    run(page, where=f"a = b {MARKUP}")
    expect(page.locator("#query-error")).to_contain_text("<img src=x")
    expect(page.locator("#workspace :is(img, td b), dialog :is(img, b)")).to_have_count(0)


def test_a_warning_marks_its_word_and_can_be_mended(page, server):
    enter(page, server, "flights", where="dest > 5 or idnet ~ UAL*")
    marks = page.locator("#query-warnings mark")
    expect(marks).to_have_count(2)
    assert set(marks.all_text_contents()) == {"idnet", "dest"}
    expect(page.locator("#warnings")).to_be_hidden()
    page.get_by_role("button", name="Use ident").click()
    expect(page.locator("[name=where]")).to_have_value("dest > 5 or ident ~ UAL*")
    expect(marks).to_have_text(["dest"])


def test_names_complete_only_where_a_name_can_stand(page, server):
    enter(page, server, "nested")
    where, offered = page.locator("[name=where]"), page.locator("#where-names li")
    for typed, names in [
        ("ci", ["to.city"]),
        ("note = ci", []),
        ("note in (a, ci", []),
        ('note = "a and ci', []),
        ("note = a and not (ci", ["to.city"]),
        ("any(items, sk", ["sku"]),
    ]:
        where.fill(typed)
        expect(offered).to_have_text(names)
    page.keyboard.press("Tab")
    page.keyboard.type(" = y)\n")
    expect(page.locator("#count")).to_have_text("1")
    page.fill("[name=fields]", "note, to.")
    for key in "ArrowDown", "Enter", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#records thead th")).to_have_text(["#", "note", "to.city"])


def test_links_reload_and_back_work(page, server):
    count, where = page.locator("#count"), page.locator("[name=where]")
    enter(page, server, where="city = Oslo", shard="0/2")
    expect(count).to_have_text("60")
    expect(page.locator("#query-warnings")).to_contain_text("shard has no use here")
    run(page, where='city = "New York"', fields='"id",city')
    expect(count).to_have_text("30")
    page.get_by_role("radio", name="genomes").check()
    expect(count).to_have_text("300")
    page.go_back()
    expect(where).to_have_value('city = "New York"')
    page.reload()
    page.check("#keep-key")
    sign_in(page)
    expect(count).to_have_text("30")
    page.reload()
    expect(page.locator("#records thead th")).to_have_text(["#", "id", "city"])
    page.go_back()
    expect(count).to_have_text("60")
    run(page, where="")
    page.reload()
    expect(count).to_have_text("90")
    expect(page.locator("[name=limit]")).to_have_value("")
    page.goto(f"{server.url}/#dataset=absent")
    expect(page.locator("#notice")).to_contain_text("absent, which is not among")
    page.get_by_role("button", name="Forget key").click()
    expect(page.locator("#key")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_numbered_columns_keep_their_order_and_every_row_is_in_reach(page, server):
    enter(page, server, "years")
    names = ["country", *map(str, range(1960, 2025))]
    expect(page.locator("#records thead th")).to_have_text(["#", *names])
    page.locator(ROWS).first.click()
    expect(page.locator("#record dt")).to_have_text(names)
    expect(page.locator("#record dd").first).to_have_text("c0")
    page.keyboard.press("Escape")
    page.locator(".scroller").press("End")
    expect(page.locator(ROWS).last).to_contain_text("1,500c1499")
    run(page, limit="1,000")
    expect(page.locator("#top .scope")).to_contain_text("Of the 1,000 records")
    page.get_by_role("button", name="More").click()
    expect(page.locator("#top .scope")).to_have_text("Of the 1,500 records in the table")


def test_nested_values_read_well_and_a_line_break_can_be_chosen(page, server):
    enter(page, server, "nested")
    expect(page.locator("#records thead th")).to_have_text(
        ["#", "note", "to.city", "items", "Price, EUR"]
    )
    page.locator(ROWS).first.click()
    assert cells(page, "#record") == [["sku", "eur"], ["x", "1.50"], ["y", ""]]
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="items.sku").check()
    expect(page.locator("#top li code")).to_have_text(["x", "y"])
    page.get_by_role("radio", name="note").check()
    page.get_by_role("button", name="a␍␊b").click()
    expect(page.locator("#count")).to_have_text("1")


def test_an_origin_that_is_not_allowed_cannot_import_the_client(page, server):
    page.goto(f"http://localhost:{server.port}/healthz")
    attempt = "(url) => import(url).then(() => 'imported', (error) => error.name)"
    assert page.evaluate(attempt, f"{server.url}/web/client.js") == "TypeError"


@needs_program("curl")
@pytest.mark.parametrize("value", [AWKWARD, AWKWARD[:-5]], ids=["unprintable", "printable"])
def test_copied_code_runs_whatever_the_text(page, server, value):
    enter(page, server, ODD_NAME)
    page.get_by_role("radio", name="note").check()
    expect(page.locator("#top li")).to_have_count(2)
    shown = page.locator("#top li code").all_text_contents()
    page.locator("#top li button").nth(shown.index(value)).click()
    expect(page.locator("#count")).to_have_text("1")
    page.click("#show-code")

    def paste(language, *interpreter):
        page.get_by_role("button", name=f"Copy {language}").click()
        expect(page.locator("#code :focus")).to_have_text("Copied")
        code = page.evaluate("navigator.clipboard.readText()")
        assert KEY not in code and code.replace("\n", "").isprintable()
        environment = os.environ | {"STREAMAPI_KEY": KEY}
        return subprocess.check_output([*interpreter, "-c", code], env=environment, text=True)

    assert json.loads(paste("curl", "sh").split("\n")[1]) == {"note": value}
    assert (
        paste("Python", sys.executable)
        == paste("asyncio", sys.executable)
        == f"{ {'note': value} }\n"
    )


@needs_program("curl")
def test_a_name_with_a_comma_survives_a_link_and_curl(page, server):
    enter(page, server, "nested", fields='"Price, EUR"', where="note = ab")
    expect(page.locator("#records thead th")).to_have_text(["#", "Price, EUR"])
    assert "fields=%22Price,+EUR%22" in page.url
    page.click("#show-code")
    environment = os.environ | {"STREAMAPI_KEY": KEY}
    printed = subprocess.check_output(["sh", "-c", page.inner_text("#curl")], env=environment)
    assert b'\n{"Price, EUR":2}\n' in printed


def test_it_works_by_keyboard(page, server):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.goto(server.url)
    expect(page.locator("#key")).to_be_focused()
    page.keyboard.type(f"{KEY}\n")
    expect(page.locator("#count")).to_have_text("90")
    press("ArrowDown", "ArrowDown")
    expect(page.locator("#count")).to_have_text("300")
    tab_to("[name=where]")
    page.keyboard.type("qual >= 30\n")
    expect(page.locator("#top li")).to_have_count(2)
    tab_to("#top li:last-child button")
    press("Enter")
    expect(page.locator("[name=where]")).to_have_value("qual >= 30 and info.VT = INDEL")
    records = server.records("genomes", key=KEY, where="qual >= 30 and info.VT = INDEL")
    expect(page.locator("#count")).to_have_text(str(len(records)))
    tab_to(".scroller")
    press("End", "ArrowUp", "Enter")
    expect(page.locator("#record dl")).to_contain_text(records[-2]["id"][0])
    press("Escape")
    expect(page.locator(".scroller")).to_be_focused()
    tab_to(".bars")
    press("ArrowRight", "Enter")
    expect(page.locator("[name=region]")).to_have_value(re.compile(r"22:\d+-\d+"))


def test_a_bar_of_the_density_holds_the_variants_that_it_counts(page, server):
    enter(page, server, "genomes")
    expect(page.locator("#density .note")).to_contain_text("300 variants")
    bar = page.locator('.bars div[style*="100%"]').first
    bar.hover()
    count = page.inner_text("#density .note").split()[0]
    bar.click()
    expect(page.locator("#count")).to_have_text(count)


def test_a_narrow_dark_window_shows_everything(page, server):
    page.set_viewport_size({"width": 340, "height": 700})
    enter(page, server, "flights", "Live")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    for selector in ("[name=where]", "#pause", "#rate-chart", "canvas", "#top", ".scroller"):
        box = page.locator(selector).bounding_box()
        assert box["width"] > 40 and 0 <= box["x"] <= 340 - box["width"], selector
    wait_until(lambda: page.locator("canvas").evaluate(ACCENT_PIXELS) > 100)


def test_a_receivers_feed_draws(page, serve, shared):
    server = serve(
        f'[datasets.piaware]\nkind = "feed"\npath = "{shared}/feed/piaware.tsv"\nkey = "hexid"\n'
        'extract = { lat = "position:0", lon = "position:1" }'
    )
    aircraft = {record["hexid"] for record in server.records("piaware", where="has(lat)")}
    page.goto(server.url)
    expect(page.locator("#map .note")).to_have_text(f"{len(aircraft)} shown")
    assert page.locator("canvas").evaluate(ACCENT_PIXELS) > 100


def test_a_flood_leaves_turns_for_input_and_pause_disconnects(page, server):
    enter(page, server, "flood", limit=10_000)
    page.check("[name=follow]")
    # Pressed from inside the page, since the flood may be over before a click from here arrives.
    page.evaluate("""() => new MutationObserver((_, observer) => {
      if (document.querySelector("#state").textContent !== "Streaming") return;
      observer.disconnect();
      setTimeout(() => document.querySelector("#pause").click());
    }).observe(document.querySelector("#state"), {childList: true})""")
    with page.expect_event(
        "requestfailed", lambda r: r.url.endswith("/stream") and "limit" not in r.post_data
    ):
        run(page, limit="")
    expect(page.locator("#state")).to_have_text("Paused")
    assert 0 < int(page.inner_text("#count").replace(",", "")) < FLOOD
    expect(page.locator("#state-detail")).to_have_text("Nothing is being downloaded.")
    page.click("#pause")
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator(ROWS).last).to_have_text(f"{FLOOD:,}last")
    assert page.locator(ROWS).count() < 40


def test_a_full_table_waits_so_that_every_record_is_shown(page, server):
    enter(page, server, "flood", "Paused", where="")
    expect(page.locator(ROWS).first).to_have_text("1first")
    while page.inner_text("#state") != "Complete":
        shown = int(page.inner_text("#count").replace(",", ""))
        page.get_by_role("button", name="Next").click()
        expect(page.locator(f"{ROWS} th").first).to_have_text(f"{shown + 1:,}")
        expect(page.locator("#state")).to_have_text(re.compile("Paused|Complete"))
    page.locator(".scroller").press("End")
    expect(page.locator(ROWS).last).to_have_text(f"{FLOOD:,}last")


def test_a_summary_reads_everything_only_when_asked(page, server):
    enter(page, server, "flood", limit=10_000)
    expect(page.locator("#top .scope")).to_contain_text("Of the 10,000 records")
    assert top_values(page) == {"1": "9,999", "first": "1"}
    page.get_by_role("button", name="Count all").click()
    expect(page.locator("#top li code")).to_have_text(["1", "first", "last"])
    expect(page.locator("#top .scope")).to_have_text(re.compile(r"Of all 600K that match, at \d"))


def test_one_slot_is_enough_for_a_follower_and_its_summary(page, server):
    enter(page, server, "flights", "Live", key="lone", follow="true", fields="id")
    page.get_by_role("radio", name="aircrafttype").check()
    expect(page.locator("#top .scope")).to_contain_text("Count again")
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#count")).to_have_text(f"{len(server.records('flights', key=KEY)):,}")
