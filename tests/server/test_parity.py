"""Every transport and encoding gives the records, resume and confinement of NDJSON over HTTP.

A new format or listener fails `test_no_format_or_listener_is_left_out` until it is in WAYS.
Whatever the narrow grant hides holds the word SECRET.
"""

import contextlib
import csv
import gzip
import io
import json
from collections.abc import Callable
from typing import NamedTuple

import grpc
import pyarrow
import pyarrow.parquet
import pytest
from google.protobuf.proto import serialize_length_prefixed

from streamapi.engine.formats import FORMATS
from streamapi.server.listeners import KINDS
from tests.server.site import feed_text
from tests.support import encodings
from tests.support.encodings import arrow_lines
from tests.support.grpc_client import GRPC, calling, outcome
from tests.support.needs import needs_program
from tests.support.server import user
from tests.support.sockets import (
    WEBSOCKET,
    Firehose,
    firehose_settings,
    make_certificate,
    messages_of,
    websocket,
)

pytestmark = needs_program("openssl")
DATASETS = ("feed", "table", "parquet", "vcf")
COLUMNS = ["t", "id", "type", "airline", "squawk", "alt", "lat", "heavy", "note", "reg", "pedigree"]


def row(n):
    is_granted = n % 3 and n % 5
    return {
        "t": str(1000 + n - n % 4 * 3),
        "id": f"F{n % 7}",
        "type": "position" if n % 9 else "arrival",
        "airline": "UAL" if n % 3 else "DAL",
        "squawk": f"{n:04}",
        "alt": str(n * 100 - 500) if n % 11 else "",
        "lat": str(n / 8),
        "heavy": "true" if n % 2 else "false",
        # Some are long, so that there are several batches.
        "note": (f'é "{n}" \\ \u2028' if is_granted else "SECRET_row")
        + "x" * (n % 10 == 1) * 30_000,
        "reg": "SECRET_field",
        "pedigree": "public" if n % 5 else "public+SECRET_source",
    }


ROWS = [row(n) for n in range(150)]
VCF_HEADER = """\
##fileformat=VCFv4.3
##contig=<ID=1>
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=VT,Number=1,Type=String,Description="Kind">
##INFO=<ID=NOTE,Number=1,Type=String,Description="Note">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
##FORMAT=<ID=FT,Number=1,Type=String,Description="Filter">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\twren\tSECRET_sample
"""
CELLS = """
time = "t"
key = "id"
sources = ["public", "SECRET_source"]
types = { alt = "integer", lat = "number", heavy = "boolean" }
"""
NARROW = 'sources = ["public"]\nwhere = "airline = UAL"\nhide = ["reg"]\n'
WIDE = 'sources = ["public", "SECRET_source"]\n'


def variant(n):
    name = f"rs{n}" if n < 40 else "SECRET_region"
    info = f"AF=0.25,0.5;VT=SNP;NOTE=SECRET_info{'x' * 6000}"
    calls = f"GT:DP:FT\t0|1:{n if n % 3 else '.'}:fine\t1/2:7:SECRET_call"
    return f"1\t{100 + n * 10}\t{name}\tA\tG,T\t{n if n % 2 else '.'}\tPASS\t{info}\t{calls}\n"


class Site(NamedTuple):
    servers: dict  # by dataset, since a Firehose listener serves only one
    context: object


@pytest.fixture(scope="module")
def site(serve_for_module):
    folder = serve_for_module.folder
    (folder / "feed.tsv").write_text(feed_text(ROWS[:70]) + "SECRET_odd\n" + feed_text(ROWS[70:]))
    table = [COLUMNS, *(record.values() for record in ROWS)]
    (folder / "table.tsv").write_text("".join("\t".join(cells) + "\n" for cells in table))
    stored = [
        each | {"alt": int(each["alt"]) if each["alt"] else None, "lat": float(each["lat"])}
        for each in ROWS
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(stored), folder / "rows.parquet", 40)
    (folder / "vcf.vcf").write_text(VCF_HEADER + "".join(map(variant, range(60))))
    context = make_certificate(folder)
    config = (
        WEBSOCKET
        + GRPC
        + f'[datasets.feed]\nkind = "feed"\npath = "feed.tsv"{CELLS}'
        + f'[datasets.table]\nkind = "table"\npath = "table.tsv"\nquoted = false{CELLS}'
        + f'[datasets.parquet]\nkind = "parquet"\npath = "rows.parquet"{CELLS}'
        + '[datasets.vcf]\nkind = "vcf"\npath = "vcf.vcf"\n'
        + user("narrow")
        + f"[users.narrow.grants.feed]\n{NARROW}[users.narrow.grants.table]\n{NARROW}"
        + f"[users.narrow.grants.parquet]\n{NARROW}"
        + '[users.narrow.grants.vcf]\nregions = ["1:1-495"]\nsamples = ["wren"]\ninfo = ["VT"]\n'
        + user("wide", "grants.vcf = {}")
        + f"[users.wide.grants.feed]\n{WIDE}[users.wide.grants.table]\n{WIDE}"
        + f"[users.wide.grants.parquet]\n{WIDE}"
        + user("stranger")
    )
    servers = {name: serve_for_module(firehose_settings(name) + config) for name in DATASETS[:2]}
    for server in servers.values():
        server.keep_connections()
    return Site(dict.fromkeys(DATASETS, servers["feed"]) | servers, context)


class Refused(Exception):
    """With the code, and the detail."""


def over_http(site, dataset, key, query):
    response = site.servers[dataset].request(f"/v1/datasets/{dataset}/stream", key=key, **query)
    if response.status != 200:
        raise Refused(response.json()["code"], response.json()["detail"])
    return response.data


def over_websocket(site, dataset, key, query):
    options = {"max_size": None}
    with websocket(site.servers[dataset], dataset, options, key=key, **query) as connection:
        messages = list(messages_of(connection))
    if connection.close_code != 1000:
        raise Refused(connection.close_reason, json.loads(messages[-1])["detail"])
    return b"".join(each.encode() if isinstance(each, str) else each for each in messages)


def over_grpc(site, dataset, key, query):
    del query["format"]
    body = io.BytesIO()
    with calling(site.servers[dataset], dataset, key, **query) as call:
        with contextlib.suppress(grpc.RpcError):
            for event in call:
                serialize_length_prefixed(event, body)
        if call.code() != grpc.StatusCode.OK:
            raise Refused(outcome(call)[1], call.details())
    return body.getvalue()


def from_ndjson(body):
    return [json.loads(line) for line in body.split(b"\n")[:-1]]


def from_events(body):
    return [json.loads(line[6:]) for line in body.split(b"\n") if line.startswith(b"data: ")]


def site_of(record):
    return record["chrom"], record["pos"], record["id"], record["ref"], record["alt"]


def from_vcf(body):
    def decode(line):
        chrom, pos, name, ref, alt = line.split("\t")[:5]
        return {"chrom": chrom, "pos": int(pos), "id": [name], "ref": ref, "alt": alt.split(",")}

    lines = [line for line in body.decode().splitlines() if line[0] != "#"]
    return [json.loads(line) if line[0] == "{" else decode(line) for line in lines]


def from_ga4gh(body):
    names = {
        "chrom": "referenceName",
        "id": "names",
        "ref": "referenceBases",
        "alt": "alternateBases",
    }
    return [
        line
        if "_stream" in line
        else {ours: line[theirs] for ours, theirs in names.items()}
        | {"pos": int(line["start"]) + 1}
        for line in from_ndjson(body)
    ]


def from_csv(body):
    """No value here holds a line break."""
    lines = body.decode().split("\n")[:-1]
    names = next(csv.reader([header := lines.pop(1)]))
    assert header.endswith("\r")
    return [
        json.loads(line) if line[0] == "{" else dict(zip(names, *csv.reader([line]), strict=True))
        for line in lines
    ]


def as_cells(record):
    """CSV has only text, and tests/engine/test_csv.py checks a variant's other columns."""

    def spelt(value):
        if isinstance(value, list):
            return ",".join(value)
        return value if isinstance(value, str) else json.dumps(value)

    names = ("chrom", "pos", "id", "ref", "alt", "qual") if "chrom" in record else record
    return {name: spelt(record[name]) for name in names if record[name] not in (None, "")}


def without_gaps(record):
    """A column cannot tell a missing value from null."""
    if not isinstance(record, dict):
        return record
    return {name: without_gaps(value) for name, value in record.items() if value is not None}


class Encoding(NamedTuple):
    decode: Callable  # a body to NDJSON's dicts, data and control records alike
    essence: Callable = lambda record: record  # what it must share with NDJSON's record
    datasets: tuple = DATASETS


ENCODINGS = {
    "ndjson": Encoding(from_ndjson),
    "sse": Encoding(from_events),
    "arrow": Encoding(lambda body: list(arrow_lines(body)), without_gaps),
    "csv": Encoding(from_csv, as_cells),
    # These two have shapes of their own, which tests/variants and tests/compat check in full.
    "vcf": Encoding(from_vcf, site_of, ("vcf",)),
    "vcf.gz": Encoding(from_vcf, site_of, ("vcf",)),
    "ga4gh": Encoding(from_ga4gh, site_of, ("vcf",)),
} | {name: Encoding(decode) for name, decode in encodings.DECODERS.items()}
# Each gives a body, or raises Refused; and carries these formats.
TRANSPORTS = {
    "http": (over_http, ENCODINGS),
    "websocket": (over_websocket, ENCODINGS),
    "grpc": (over_grpc, ["protobuf"]),
}


class Way(NamedTuple):
    transport: str
    format: str
    dataset: str

    def body(self, site, key, **query):
        if self.format in ("vcf", "vcf.gz", "arrow", "csv"):
            query["control"] = "true"
        fetch, _ = TRANSPORTS[self.transport]
        body = fetch(site, self.dataset, key, query | {"format": self.format})
        return gzip.decompress(body) if self.format == "vcf.gz" else body

    def lines(self, site, key, **query):
        return ENCODINGS[self.format].decode(self.body(site, key, **query))

    def records(self, lines):
        return [ENCODINGS[self.format].essence(line) for line in lines if "_stream" not in line]

    def expected(self, site, key, **query):
        return site.servers[self.dataset].lines(self.dataset, key=key, **query)


WAYS = [
    Way(transport, name, dataset)
    for transport, (_, formats) in TRANSPORTS.items()
    for name in formats
    for dataset in ENCODINGS[name].datasets
]
every_way = pytest.mark.parametrize("way", WAYS, ids="-".join)


def test_no_format_or_listener_is_left_out():
    assert {way.format for way in WAYS} == FORMATS.keys()
    # Firehose has no query or cursor, so it has its own tests below.
    assert {way.transport for way in WAYS} | {"firehose"} == {"http", *KINDS}


def controls(lines, *kinds):
    return [line for line in lines if line.get("_stream") in kinds]


def base_query(way):
    """A feed has no columns of its own, and some formats need them."""
    return {"fields": ",".join(COLUMNS[:-2])} if way.dataset == "feed" else {}


@every_way
@pytest.mark.parametrize("key", ["wide", "narrow"])
def test_the_same_records_warnings_and_end(site, way, key):
    if way.dataset == "vcf":
        narrowed = {"region": "1:150-400", "where": "qual > 10"}
    else:
        narrowed = {"where": "alt > 0", "since": 1020, "every": 10, "fields": "squawk,alt,id"}
    current = {"last": 4} if way.dataset == "vcf" else {"latest": True, "last": 4}
    for query in (base_query(way), narrowed, base_query(way) | current):
        got, expected = way.lines(site, key, **query), way.expected(site, key, **query)
        assert way.records(got) == way.records(expected) != []
        kinds = ("start", "warning", "end")
        assert controls(got, *kinds) == controls(expected, *kinds)


@every_way
def test_every_cursor_resumes_the_same_stream(site, way):
    query = base_query(way)
    whole = way.records(way.expected(site, "narrow", **query))
    lines = way.lines(site, "narrow", limit=33, **query)
    places = [at for at, line in enumerate(lines) if "cursor" in line and "_stream" in line]
    assert len(way.records(lines)) == 33 < len(whole) and len(places) >= 3
    for at in places:
        rest = way.lines(site, "narrow", cursor=lines[at]["cursor"], **query)
        assert way.records(lines[:at] + rest) == whole


@every_way
def test_nothing_outside_the_grant_comes_out(site, way):
    query = base_query(way)
    assert b"SECRET" in way.body(site, "wide", **query)
    assert b"SECRET" not in way.body(site, "narrow", **query)


@every_way
def test_the_same_refusals(site, way):
    hidden = "info.NOTE" if way.dataset == "vcf" else "reg"
    for key, query, code in [
        ("wrong", {}, "unauthorized"),
        ("stranger", {}, "not_found"),
        ("narrow", {"fields": hidden}, "forbidden"),
        ("narrow", {"where": f"has({hidden})"}, "forbidden"),
        ("narrow", {"cursor": "nonsense"}, "bad_cursor"),
    ]:
        with pytest.raises(Refused) as refusal:
            way.body(site, key, **base_query(way) | query)
        assert refusal.value.args[0] == code
        assert "SECRET" not in refusal.value.args[1]


def over_firehose(site, dataset, key, command):
    server = site.servers[dataset]
    with Firehose(server, site.context, f"{command} username u password {key}") as client:
        return list(client)


def as_text(record):
    """Firehose sends each value as it is written."""
    written = ROWS[int(record["squawk"])]
    return {"pitr": written["t"]} | {name: written[name] for name in record}


@pytest.mark.parametrize("dataset", DATASETS[:2])
@pytest.mark.parametrize("key", ["wide", "narrow"])
def test_firehose_has_the_same_records_resume_and_confinement(site, dataset, key):
    def records(messages):
        return [message for message in messages if message["type"] != "warning"]

    expected = site.servers[dataset].lines(dataset, key=key)
    whole = [as_text(line) for line in expected if "_stream" not in line]
    messages = over_firehose(site, dataset, key, "pitr 0")
    assert records(messages) == whole
    assert len(messages) - len(whole) == len(controls(expected, "warning"))
    assert ("SECRET" in str(messages)) == (key == "wide")
    for at in range(0, len(whole), 13):
        rest = records(over_firehose(site, dataset, key, f"pitr {whole[at]['pitr']}"))
        assert len(rest) >= len(whole) - at and rest == whole[-len(rest) :]
    for wrong, code in [("wrong", "unauthorized"), ("stranger", "not_found")]:
        assert [each["code"] for each in over_firehose(site, dataset, wrong, "pitr 0")] == [code]
