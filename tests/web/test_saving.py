"""Saving a result from the explorer."""

import csv
import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from streamapi.demo.variants import vcf_lines
from tests.support.needs import needs_program
from tests.support.server import user
from tests.web.explorer import KEY, configure, enter

pytestmark = needs_program("chromium")

COUNT = 30_000


@pytest.fixture(scope="module")
def server(serve_for_module):
    lines = "".join(f"n\t{n}\tcity\tOslo, é{n % 2}\n" for n in range(COUNT))
    datasets = {
        "feed": ('kind = "feed"\nlive = true', lines + "n\t-1\tlate\t=1+1\n"),
        "nested": ('kind = "jsonl"', '{"to":{"city":"Oslo","zip":1},"tags":["a"]}\n'),
        "genomes": ('kind = "vcf"', "".join(vcf_lines(variants=30, samples=5))),
        "spoilt": ('kind = "feed"', lines + "odd\n" + lines),
    }
    lone = user("lone", "max_streams = 1\ngrants.feed = {}")
    return serve_for_module(configure(serve_for_module.folder, datasets, lone))


def save(page, format, *ticks):
    if not page.is_visible("#save"):
        page.click("#show-save")
    for label in format, *ticks:
        page.locator("#save").get_by_label(label).check()
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    assert "?" not in started.value.url
    return started.value


def rows_of(download):
    with download.path().open(newline="") as file:
        return list(csv.reader(file))


def test_a_link_and_a_key_give_a_filtered_csv_of_every_match(page, server):
    enter(page, server, "feed", where='city = "Oslo, é1"', limit=10)
    download = save(page, "CSV")
    assert download.suggested_filename == "feed.csv"
    assert rows_of(download) == [["n", "city"], *([str(n), "Oslo, é1"] for n in range(1, COUNT, 2))]
    assert len(rows_of(save(page, "CSV", "Only the first 10"))) == 11
    assert KEY not in page.content() + server.log.read_text()


def test_a_follower_with_one_slot_saves_what_it_shows(page, server):
    enter(page, server, "feed", "Live", key="lone", last=2, follow="true")
    assert rows_of(save(page, "CSV")) == [
        ["n", "city", "late"],
        [str(COUNT - 1), "Oslo, é1", ""],
        ["-1", "", "'=1+1"],
    ]


def test_an_edited_query_is_saved_and_an_object_as_its_members(page, server):
    enter(page, server, "nested", where="to.zip = 2")
    page.fill("[name=where]", "to.zip = 1")
    assert rows_of(save(page, "CSV")) == [["to.city", "to.zip", "tags"], ["Oslo", "1", '["a"]']]


@pytest.mark.parametrize("format", ["vcf", "ndjson"])
def test_a_file_is_the_stream_in_its_format(page, server, format):
    query = {"samples": "S0002,S0001", "where": "qual > 30"}
    enter(page, server, "genomes", **query)
    direct = server.request(
        "/v1/datasets/genomes/stream", key=KEY, format=format, control="false", **query
    )
    assert save(page, format.upper()).path().read_bytes() == direct.data


def test_a_file_that_would_lack_a_line_fails_unless_that_is_allowed(page, server):
    enter(page, server, "spoilt")
    assert save(page, "NDJSON").failure()
    assert save(page, "NDJSON", "Leave out").path().read_text().count("\n") == 2 * COUNT


def test_a_refusal_is_shown_and_not_saved(page, server):
    enter(page, server, "genomes")
    page.click("#show-save")
    wrong = urlencode({"key": "wrong", "query": "{}"})
    page.route("**/download", lambda route: route.continue_(post_data=wrong))
    page.get_by_role("button", name="Download").click()
    expect(page.locator("#save .error")).to_contain_text("Nothing was saved: the API key")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (urlencode({"query": "{}"}), 401),
        (urlencode({"key": KEY, "query": "["}), 400),
        (urlencode({"key": KEY, "where": "n = 1"}), 400),
        (json.dumps({"key": KEY}), 400),
        (f"key={KEY}&query=%ff", 400),
    ],
)
def test_a_bad_form_is_refused_in_plain_text(server, body, status):
    response = server.request("/v1/datasets/feed/download", method="POST", body=body)
    assert (response.status, response.headers["Content-Type"][:10]) == (status, "text/plain")
    assert KEY.encode() not in response.data
