"""What a caller is told of the datasets, before any stream."""

import pytest

from streamapi.config import suggest_subject
from tests.support.server import user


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


def test_describing_needs_no_free_slot(server):
    with server.request("/v1/datasets/wide/stream", key="ann", follow="true", lazy=True) as held:
        assert held.status == 200
        assert "n" in describe(server, "flights")["fields"]
