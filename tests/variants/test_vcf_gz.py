"""format=vcf.gz, from the server and from `get`, with htslib as the judge of blocks and index."""

import gzip
import random

import pysam
import pytest
from click.testing import CliRunner

from streamapi import bgzf
from streamapi.cli import main
from tests.support.proxy import CuttingProxy

HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=2>
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##INFO=<ID=N,Number=1,Type=String,Description="Noise">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO
"""
REACH = {"short": 3_000_000, "long": 1 << 30}


def sites(reach):
    rng = random.Random(reach)
    for contig in "12":
        for pos in sorted(rng.sample(range(1, reach), 4000)):
            yield contig, pos, pos + (rng.randrange(reach // 10) if rng.random() < 0.01 else 0)


def text_of(rows):
    rng = random.Random(0)
    return HEADER + "".join(
        f"{contig}\t{pos}\t.\tA\t<DEL>\t.\t.\tEND={end};N={rng.randbytes(150).hex()}\n"
        for contig, pos, end in rows
    )


@pytest.fixture(scope="module")
def server(serve_for_module):
    rows = {name: sites(reach) for name, reach in REACH.items()}
    rows["unsorted"] = [("1", 9, 9), ("2", 5, 5), ("1", 12, 12)]
    for name in rows:
        (serve_for_module.folder / f"{name}.vcf").write_text(text_of(rows[name]))
    return serve_for_module(
        "".join(f'datasets.{name} = {{ kind = "vcf", path = "{name}.vcf" }}\n' for name in rows)
    )


def get(url, dataset, out, *options):
    url = f"{url}/v1/datasets/{dataset}/stream?format=vcf.gz"
    return CliRunner().invoke(main, ["get", url, "-o", str(out), *options], catch_exceptions=False)


def plain(server, dataset):
    return server.request(f"/v1/datasets/{dataset}/stream", format="vcf").data


def test_the_server_sends_bgzf_with_no_coding_on_top(server, tmp_path):
    offer = {"Accept-Encoding": "gzip"}
    reply = server.request("/v1/datasets/short/stream", format="vcf.gz", headers=offer)
    assert "Content-Encoding" not in reply.headers
    assert gzip.decompress(reply.data) == plain(server, "short")
    (tmp_path / "a.vcf.gz").write_bytes(reply.data)
    pysam.tabix_index(str(tmp_path / "a.vcf.gz"), preset="vcf")
    assert len(list(pysam.VariantFile(tmp_path / "a.vcf.gz").fetch("2"))) == 4000


@pytest.mark.parametrize(("dataset", "suffix"), [("short", "tbi"), ("long", "csi")])
def test_get_resumes_and_then_indexes(server, tmp_path, dataset, suffix):
    out, index = tmp_path / "a.vcf.gz", tmp_path / f"a.vcf.gz.{suffix}"
    with CuttingProxy(server.url, [900_000]) as proxy:
        assert get(proxy.url, dataset, out, "--retry-for=0").exit_code == 1
        assert out.stat().st_size > 0
        assert not (index.exists() or out.read_bytes().endswith(bgzf.END))
        for _ in range(2):
            assert get(proxy.url, dataset, out).exit_code == 0
            assert gzip.decompress(out.read_bytes()) == plain(server, dataset)
            assert out.read_bytes().count(bgzf.END) == 1

    rng, reach = random.Random(1), REACH[dataset]
    rows, file = list(sites(reach)), pysam.VariantFile(out, index_filename=str(index))
    for _ in range(100):
        contig, start = rng.choice("12"), rng.randrange(reach)
        stop = start + rng.randrange(1, reach // rng.choice([50, 5000]))
        wanted = [pos for name, pos, end in rows if name == contig and pos <= stop and end > start]
        assert [site.pos for site in file.fetch(contig, start, stop)] == wanted


def test_no_record_is_still_an_indexed_file(server, tmp_path):
    assert get(server.url, "short", tmp_path / "a.vcf.gz", "--param=where=pos < 0").exit_code == 0
    assert list(pysam.TabixFile(str(tmp_path / "a.vcf.gz")).contigs) == []


def test_unsorted_records_are_kept_with_a_warning(server, tmp_path):
    result = get(server.url, "unsorted", tmp_path / "a.vcf.gz")
    assert (result.exit_code, list(tmp_path.glob("*.tbi"))) == (0, [])
    assert "has no index: 1:12 is out of order" in result.stderr
    assert gzip.decompress((tmp_path / "a.vcf.gz").read_bytes()) == plain(server, "unsorted")
