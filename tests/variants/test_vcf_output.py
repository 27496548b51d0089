"""`format=vcf` from a real server."""

import itertools

import pysam
import pytest
import urllib3
from click.testing import CliRunner

from streamapi.cli import main
from tests.support.genomes import declare, vcf_text
from tests.support.json_texts import strict_json
from tests.support.proxy import CuttingProxy
from tests.support.server import user

PATH = "/v1/datasets/g/stream"
META = [
    "##source=made up",
    "##contig=<ID=c,length=99999>",
    declare("INFO", "N", "1", "Integer"),
    declare("FORMAT", "GT", "1", "String"),
    declare("FORMAT", "DP", "1", "Integer"),
]
RECORDS = [f"c {n} . A T 3.50 PASS N={n} GT:DP 0/{n % 2}:{n} ./." for n in range(1, 9000)]
TEXT = vcf_text(*RECORDS, meta=META, samples=["a", "b"]).encode()


@pytest.fixture(scope="module")
def server(serve_for_module):
    (serve_for_module.folder / "g.vcf").write_bytes(TEXT)
    (serve_for_module.folder / "bad.vcf").write_bytes(TEXT + b"c\tbroken\n")
    (serve_for_module.folder / "feed.tsv").write_text("a\t1\n")
    return serve_for_module(
        '[datasets]\ng = {kind = "vcf", path = "g.vcf"}\nbad = {kind = "vcf", path = "bad.vcf"}\n'
        'feed = {kind = "feed", path = "feed.tsv"}\n'
        "[users.anonymous]\ngrants = {g = {}, bad = {}, feed = {}}\n"
        + user("lab", 'grants.g = {samples = ["a"], hide = ["calls.DP"], regions = ["c:1-4"]}')
    )


def test_with_no_rules_it_is_the_file(server):
    assert server.request(PATH, format="vcf").data == TEXT


@pytest.mark.parametrize(
    ("query", "positions", "samples"),
    [
        ({}, [1, 3], ["a"]),
        ({"calls": "false"}, [1, 3], []),
        ({"fields": "qual"}, [1, 3], []),
        ({"fields": "calls.NONE,info.AF"}, [1, 3], ["a"]),
        ({"region": "c:50-60"}, [], ["a"]),
    ],
)
def test_htslib_reads_it_without_complaint(server, tmp_path, capfd, query, positions, samples):
    (tmp_path / "got.vcf").write_bytes(server.request(PATH, format="vcf", key="lab", **query).data)
    with pysam.VariantFile(tmp_path / "got.vcf") as file:
        assert ([record.pos for record in file], list(file.header.samples)) == (positions, samples)
    assert capfd.readouterr().err == ""


def test_honest_a_malformed_line_aborts_the_body(server):
    with pytest.raises(urllib3.exceptions.ProtocolError):
        server.request("/v1/datasets/bad/stream", format="vcf")
    assert server.request("/v1/datasets/bad/stream", format="vcf", on_error="skip").data == TEXT


def test_only_variants_have_this_format(server):
    assert server.request("/v1/datasets/feed/stream", format="vcf").status == 400


def test_with_control_each_response_opens_with_start_header_and_checkpoint(server):
    cursor = {}
    for number in (b"1", b"2"):
        response = server.request(PATH, format="vcf", control="true", limit=1, **cursor)
        start, *header, checkpoint, record, _, end = response.data.splitlines()
        assert strict_json(start)["samples"] == ["a", "b"]
        assert header == TEXT.splitlines()[: len(META) + 2]
        assert strict_json(checkpoint)["cursor"] == strict_json(start)["cursor"]
        assert record.split(b"\t")[1] == number
        cursor = {"cursor": strict_json(end)["cursor"]}


def test_resumable_download_has_one_header_and_every_record(server, tmp_path):
    budgets = itertools.chain([350, 600, 1000], [90_000] * 3)
    with CuttingProxy(server.url, budgets) as proxy:
        arguments = ["get", f"{proxy.url}{PATH}?format=vcf", "-o", str(tmp_path / "got.vcf")]
        for _ in range(2):
            assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
            assert (tmp_path / "got.vcf").read_bytes() == TEXT
        assert proxy.cuts >= 3
