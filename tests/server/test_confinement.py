"""Every route and format against a narrow grant. Whatever it hides holds the word SECRET.

A new route or format fails `test_the_table_is_whole` until it has its probes here.
"""

import base64
import gzip
import itertools
import json
import re
import time
from urllib.parse import urlencode

import pyarrow
import pyarrow.parquet
import pytest

from streamapi.engine.formats import FORMATS
from streamapi.server.routes import ROUTES
from tests.server.site import feed_text
from tests.support.server import user

SECRET = re.compile(rb"SECRET|987654321")
NOW = int(time.time())
OPEN = {
    "t": str(NOW - 86400),
    "id": "A",
    "type": "ok",
    "pedigree": "public",
    "airline": "UAL",
    "note": "OPEN",
}
ROWS = [
    OPEN | {"reg": "SECRET_field", "views": "public SECRET_view", "place": "SECRET_origin 1"},
    OPEN | {"note": "SECRET_thinned"},
    OPEN | {"id": "B", "pedigree": "public+SECRET_source", "note": "SECRET_pedigree"},
    OPEN | {"id": "C", "airline": "DAL", "note": "SECRET_where"},
    OPEN | {"id": "D", "type": "SECRET_topic"},
    OPEN | {"id": "E", "t": "5", "note": "SECRET_history"},
    OPEN | {"id": "F", "t": str(NOW), "note": "SECRET_delay"},
    OPEN | {"t": str(NOW), "note": "SECRET_latest"},
]
COLUMNS = list(ROWS[0])
VCF = """\
##fileformat=VCFv4.3
##contig=<ID=1>
##contig=<ID=2>
##bcftools_viewCommand=view -s wren,SECRET_sample
##SAMPLE=<ID=SECRET_sample>
##INFO=<ID=VT,Number=1,Type=String,Description="Kind">
##INFO=<ID=AN,Number=1,Type=Integer,Description="Alleles">
##INFO=<ID=NOTE,Number=1,Type=String,Description="Note">
##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Gene">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=FT,Number=1,Type=String,Description="Filter">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT wren SECRET_sample
1 100 OPEN;SECRET_sample A G . . VT=SECRET_sample;AN=987654321;NOTE=SECRET GT:FT 0/1:ok 1/1:SECRET
1 150 SECRET A <SECRET_allele>,T . . CSQ=SECRET_allele|x,T|OPEN GT:AD 0/2:1,987654321,1 0/1
1 200 SECRET_site A G . . VT=SNP GT 0/0 0/1
1 900 SECRET_region A G . . VT=SNP GT 0/1 0/1
2 100 SECRET_contig A G . . VT=SNP GT 0/1 0/1
"""
SETTINGS = """
time = "t"
key = "id"
topic = "{type}"
live = true
sources = ["public", "SECRET_source"]
extract = { lat = "place:0" }
"""
NARROW = """
sources = ["public"]
where = "airline = UAL"
topics = ["ok"]
hide = ["reg", "place"]
history = "2d"
delay = "12h"
every = 60
"""
WIDE = 'sources = ["public", "SECRET_source"]\n'
STORED_USER = "/v1/admin/users/stored"


@pytest.fixture(scope="module")
def server(serve_for_module):
    folder = serve_for_module.folder
    (folder / "feed.tsv").write_text(
        feed_text([{"SECRET_key": "1"}]) + "SECRET_malformed\n" + feed_text(ROWS)
    )
    table = [
        COLUMNS,
        ["SECRET_short"],
        *([row.get(column, "") for column in COLUMNS] for row in ROWS),
    ]
    (folder / "table.tsv").write_text("".join("\t".join(row) + "\n" for row in table))
    columns = {column: [row.get(column) for row in ROWS] for column in COLUMNS}
    pyarrow.parquet.write_table(pyarrow.table(columns), folder / "rows.parquet", row_group_size=2)
    lines = (
        line if line.startswith("##") else line.replace(" ", "\t") for line in VCF.splitlines(True)
    )
    (folder / "vcf.vcf").write_text("".join(lines))
    server = serve_for_module(
        '[server]\nstore = "state.db"\ntoken_secret = "sixteen characters"\n'
        f'[datasets.feed]\nkind = "feed"\npath = "feed.tsv"{SETTINGS}'
        f'[datasets.table]\nkind = "table"\npath = "table.tsv"{SETTINGS}'
        f'[datasets.parquet]\nkind = "parquet"\npath = "rows.parquet"{SETTINGS}'
        '[datasets.vcf]\nkind = "vcf"\npath = "vcf.vcf"\n'
        '[datasets.consented]\nkind = "vcf"\npath = "vcf.vcf"\nwithdrawn = ["SECRET_sample"]\n'
        '[datasets.SECRET_dataset]\nkind = "vcf"\npath = "vcf.vcf"\n'
        + user("narrow")
        + f"[users.narrow.grants.feed]\npublish = true{NARROW}[users.narrow.grants.table]{NARROW}"
        + f"[users.narrow.grants.parquet]{NARROW}"
        + '[users.narrow.grants.vcf]\nregions = ["1:1-500"]\nsamples = ["wren"]\n'
        + 'info = ["VT", "CSQ"]\ntrim_alleles = true\n'
        + '[users.narrow.grants.consented]\nregions = ["1:1-500"]\nmin_count = 1\n'
        + 'info = ["VT", "CSQ"]\n'
        + user("wide", "metrics = true\nadmin = true\ngrants.vcf = {}\ngrants.SECRET_dataset = {}")
        + "[users.wide.grants.consented]\n"
        + f"[users.wide.grants.feed]\n{WIDE}[users.wide.grants.table]\n{WIDE}"
        + f"[users.wide.grants.parquet]\n{WIDE}"
    )
    stored = json.dumps({"vars": {"note": "SECRET_var"}})
    assert server.request(STORED_USER, method="PUT", key="wide", body=stored).status == 200
    server.records("SECRET_dataset", key="wide")
    return server.keep_connections()


DATASETS = ("feed", "table", "parquet", "vcf", "consented")
QUERIES = [
    {},
    {"cursors": "true"},
    {"since": "0"},
    {"every": "1"},
    {"topics": "**"},
    {"shard": "0/1"},
    {"latest": "true"},
    {"last": "1"},
    {"where": "note > 1"},
    {"where": "not airline = UAL"},
    {"fields": "note,nott"},
    *(
        {"fields": field}
        for field in ("reg", "lat", "views", "info", "info.NOTE", "info.AN", "calls")
    ),
    {"region": "1"},
    {"region": "2"},
    {"calls": "false"},
    {"samples": "wren"},
    {"samples": "secret_sample"},
]


def each_dataset(path, queries=({},)):
    def probe(ask):
        for name, query in itertools.product(DATASETS, queries):
            ask(path.format(name), **query)

    return probe


def streams(ask):
    for name, query, format in itertools.product(DATASETS, QUERIES, PROBED_FORMATS):
        options = query | {"format": format, "on_error": "skip"}
        ask(f"/v1/datasets/{name}/stream", **options)
        ask(
            f"/v1/datasets/{name}/stream",
            method="POST",
            body=json.dumps(options | {"control": True}),
        )


def pages(ask):
    each_dataset("/v1/datasets/{}/records", QUERIES)(ask)
    # Another user's cursors grant nothing.
    for name in DATASETS:
        path = f"/v1/datasets/{name}/records"
        for record in ask(path, as_wide=True, cursors="true").json()["records"]:
            ask(path, cursor=record["_cursor"])


def summaries(ask):
    fields = [
        *COLUMNS,
        "lat",
        "pos",
        "alt",
        "info.NOTE",
        "info.AN",
        "info.CSQ",
        "info.VT",
        "calls.FT",
        "calls.AD",
    ]
    asked = [{"top": field, "histogram": field, "distinct": field} for field in fields]
    asked += [query | {"top": field} for query in QUERIES for field in ("note", "calls.FT")]
    asked += [{"top": "note", "overlap": "id", "versus": f"has({field})"} for field in fields]
    each_dataset("/v1/datasets/{}/summary", asked)(ask)


def publishing(ask):
    for body in (b'{"pedigree":"other"}', b'{"pedigree":"public","a":"\\t"}', b""):
        ask("/v1/datasets/feed/publish", method="POST", body=body)


def ga4gh_items(ask, **how):
    def search(collection, **body):
        response = ask(f"/ga4gh/{collection}/search", method="POST", body=json.dumps(body), **how)
        found = next(iter(response.json().values())) if response.status == 200 else []
        return [(collection, item["id"]) for item in found]

    datasets = search("datasets")
    sets = [found for _, dataset in datasets for found in search("variantsets", datasetId=dataset)]
    items = datasets + sets
    for (_, variant_set), contig in itertools.product(sets, "12"):
        call_sets = search("callsets", variantSetId=variant_set)
        ids = [call_set for _, call_set in call_sets]
        items += call_sets + search(
            "variants", variantSetId=variant_set, referenceName=contig, callSetIds=ids
        )
    return items


def ga4gh_gets(ask):
    for collection, item in ga4gh_items(ask, as_wide=True):
        ask(f"/ga4gh/{collection}/{item}", echoes=(item, item.partition(":")[0]))


def downloads(ask):
    for name, query in itertools.product(DATASETS, QUERIES):
        body = urlencode({"query": json.dumps(query)})
        ask(f"/v1/datasets/{name}/download", method="POST", body=body)


def htsget(ask):
    for query in ({}, {"class": "header"}, {"referenceName": "1"}, {"referenceName": "2"}):
        ticket = ask("/htsget/variants/vcf", **query).json()["htsget"]
        for part in ticket.get("urls", ()):
            ask("/" + part["url"].split("/", 3)[3] + "&on_error=skip")


def tokens(ask):
    widenings = [{"fields": ["reg", "lat", "note"]}, {"where": "has(reg) or has(note)"}]
    for terms in ({}, {"dataset": "secret_dataset"}, *widenings):
        made = ask("/v1/tokens", method="POST", body=json.dumps({"ttl": 60} | terms))
        for name in DATASETS if made.status == 200 else ():
            ask(f"/v1/datasets/{name}/stream", token=made.json()["token"], on_error="skip")


def revocation(ask):
    made = ask(f"{STORED_USER}/keys", method="POST", as_wide=True).json()
    ask(f"{STORED_USER}/keys/{made['id']}", method="DELETE")


PROBED_FORMATS = [
    "ndjson",
    "sse",
    "protobuf",
    "flatbuffers",
    "thrift",
    "vcf",
    "vcf.gz",
    "ga4gh",
    "arrow",
    "csv",
]
# Each route's probes, and whether they find secrets when the grant is wide.
TABLE = {
    "/": (lambda ask: ask("/"), False),
    "/web/{file}": (lambda ask: ask("/web/client.js"), False),
    "/healthz": (lambda ask: ask("/healthz"), False),
    "/readyz": (lambda ask: ask("/readyz"), False),
    "/metrics": (lambda ask: ask("/metrics"), True),
    "/openapi.json": (lambda ask: ask("/openapi.json"), False),
    "/v1/datasets": (lambda ask: ask("/v1/datasets"), True),
    "/v1/datasets/{name}": (each_dataset("/v1/datasets/{}"), True),
    "/v1/datasets/{name}/stream": (streams, True),
    "/v1/datasets/{name}/download": (downloads, True),
    "/v1/datasets/{name}/records": (pages, True),
    "/v1/datasets/{name}/summary": (summaries, True),
    "/v1/datasets/{name}/publish": (publishing, False),
    "/v1/tokens": (tokens, True),
    "/v1/usage": (lambda ask: ask("/v1/usage"), True),
    "/v1/admin/usage": (lambda ask: ask("/v1/admin/usage"), True),
    "/v1/admin/users": (lambda ask: ask("/v1/admin/users"), True),
    "/v1/admin/users/{name}": (lambda ask: ask(STORED_USER), True),
    "/v1/admin/users/{name}/keys": (lambda ask: ask(f"{STORED_USER}/keys", method="POST"), False),
    "/v1/admin/users/{name}/keys/{id}": (revocation, False),
    "/v1/admin/reload": (lambda ask: ask("/v1/admin/reload", method="POST"), False),
    "/ga4gh/{collection}/search": (ga4gh_items, True),
    "/ga4gh/{collection}/{id}": (ga4gh_gets, True),
    "/htsget/variants/service-info": (lambda ask: ask("/htsget/variants/service-info"), False),
    "/htsget/variants/{name}": (htsget, True),
}


def seen_by(server, key, probe):
    """All that the probes were told, with whatever looks like base64 decoded too."""
    seen, statuses = bytearray(), set()

    def ask(path, as_wide=False, echoes=(), token=None, **options):
        response = server.request(path, key="wide" if as_wide else token or key, **options)
        if not as_wide:
            statuses.add(response.status)
            is_gzip = response.data.startswith(b"\x1f\x8b")
            body = gzip.decompress(response.data) if is_gzip else response.data
            text = body + str(response.headers).encode()
            # A refusal may repeat the name that was asked for.
            for echo in echoes if response.status == 404 else ():
                text = text.replace(echo.encode(), b"")
            seen.extend(text)
            for token in re.findall(rb"(?:[\w-]{4}){3,}", text):
                seen.extend(base64.urlsafe_b64decode(token))
        return response

    probe(ask)
    return bytes(seen), statuses


def test_the_table_is_whole():
    assert set(TABLE) == {route.path for route in ROUTES}
    assert set(PROBED_FORMATS) == set(FORMATS)


@pytest.mark.parametrize("path", TABLE)
def test_no_secret_gets_past_the_narrow_grant(server, path):
    probe, reaches_secrets = TABLE[path]
    seen, statuses = seen_by(server, "narrow", probe)
    assert SECRET.findall(seen) == []
    assert max(statuses) < 500
    assert statuses == {403} if path.startswith(("/metrics", "/v1/admin/")) else 200 in statuses
    assert bool(SECRET.search(seen_by(server, "wide", probe)[0])) == reaches_secrets


@pytest.mark.parametrize("name", DATASETS)
def test_the_narrow_grant_still_shows_its_own_record(server, name):
    records = server.records(name, key="narrow")
    assert ["OPEN" in json.dumps(r) for r in records] == [True] * (1 + ("pos" in records[0]))
