"""What a caller is told of the datasets, before any stream."""

import gzip
import time

import pytest

from streamapi.config import suggest_subject
from streamapi.errors import StreamError
from tests.server.site import audit
from tests.support.engine import Engine
from tests.support.server import user, wait_until


@pytest.fixture(scope="module")
def server(serve_for_module):
    feeds = {
        "flights": "n\t1\t_stream\tx\n",
        "flight_secrets": "n\t1\n",
        "wide": "".join(f"a{n}\t1\tb{n}\t1\tc{n}\t1\n" for n in range(900)),
        "giant": f"first\t1\nhuge\t{'x' * (9 << 20)}\n" + f"n\t{'x' * 5000}\n" * 400 + "late\t1\n",
    }
    config = ""
    for name, text in feeds.items():
        (serve_for_module.folder / f"{name}.tsv").write_text(text)
        config += f'[datasets.{name}]\nkind = "feed"\npath = "{name}.tsv"\nlive = true\n'
    grants = "max_streams = 1\ngrants = { flights = {}, wide = {}, giant = {} }"
    return serve_for_module(config + user("ann", grants))


def describe(server, name):
    return server.request(f"/v1/datasets/{name}", key="ann").json()


@pytest.mark.parametrize("name", ["fligths", "Flights", "flight_secret", "flight_secrets"])
def test_a_misspelt_dataset_suggests_only_what_the_caller_may_see(server, name):
    assert (
        describe(server, name)["detail"] == f"you have no dataset {name!r}; did you mean 'flights'?"
    )


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("patient-1043", None),
        ("patient-1024", None),
        ("patinet-1042", None),
        ("family_smyth", None),
        ("NA12879", None),
        ("Patient_1042", "patient-1042"),
        ("na12878", "NA12878"),
    ],
)
def test_no_suggestion_leads_to_another_person(name, meant):
    hint = suggest_subject(name, ["patient-1042", "family_smith", "NA12878"])
    assert hint == (f"; did you mean {meant!r}?" if meant else "")


def test_fields_are_named_as_a_query_names_them(server):
    assert describe(server, "flights")["fields"] == ["n", "_stream"]
    assert server.records("flights", key="ann", fields="_stream") == [{"__stream": "x"}]


def test_the_sample_is_bounded_in_names_and_bytes(server):
    assert len(describe(server, "wide")["fields"]) == 1000
    assert describe(server, "giant")["fields"] in (["first"], ["first", "n"])


def test_a_field_list_takes_a_slot(server):
    with server.request("/v1/datasets/wide/stream", key="ann", follow="true", lazy=True) as held:
        assert held.status == 200
        assert describe(server, "flights")["code"] == "user_stream_limit"
    assert wait_until(lambda: "fields" in describe(server, "flights"))


@pytest.mark.parametrize("name", ["flights", "wide"])
def test_a_field_list_is_audited(server, name):
    request_id = server.request(f"/v1/datasets/{name}", key="ann").headers["X-Request-Id"]
    [line] = [line for line in audit(server) if line["request_id"] == request_id]
    assert (line["user"], line["dataset"], line["ended"]) == ("ann", name, "complete")
    assert line["records"] > 0


def test_history_neither_hides_new_fields_nor_shows_old_ones(serve, tmp_path):
    old = "".join(f"t\t{1000 + n}\told\t{'x' * 5000}\n" for n in range(4000))
    (tmp_path / "f.tsv").write_text(f"{old}t\t{time.time():.0f}\tnew\t1\n")
    config = '[datasets.f]\nkind = "feed"\npath = "f.tsv"\ntime = "t"\n'
    server = serve(config + user("ann", 'grants.f.history = "1h"'))
    assert describe(server, "f")["fields"] == ["t", "new"]
    start = server.lines("f", key="ann", since=1000)[0]
    assert start["since"] == pytest.approx(time.time() - 3600, abs=60)


def test_a_bad_file_leaves_the_fields_before_it(serve, tmp_path):
    (tmp_path / "f1.tsv").write_text("a\t1\n")
    (tmp_path / "f2.tsv.gz").write_bytes(gzip.compress(b"a\t2\n" * 1000)[:-12])
    (tmp_path / "f3.tsv").write_text("a\t3\n")
    server = serve('[datasets.f]\nkind = "feed"\npath = "f*.tsv*"\n' + user("ann", "grants.f = {}"))
    assert describe(server, "f")["fields"] == ["a"]


@pytest.mark.parametrize(("name", "hint"), [("NA12879", ""), ("na12878", "NA12878")])
def test_no_suggestion_leads_to_another_persons_sample(tmp_path, name, hint):
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT NA12878".replace(" ", "\t")
    (tmp_path / "a.vcf").write_text(f"##fileformat=VCFv4.2\n{columns}\n")
    with pytest.raises(StreamError, match="there is no sample") as caught:
        Engine(tmp_path, {"kind": "vcf", "path": "a.vcf"}).read(samples=name)
    assert caught.value.detail.partition("did you mean ")[2].strip("'?") == hint
