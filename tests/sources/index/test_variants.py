"""Regions through the block index, and the .tbi and .csi that `streamapi index` makes."""

import gzip
import random

import pysam
import pytest
from click.testing import CliRunner

import streamapi
from streamapi import _native
from streamapi.cli import main
from streamapi.sources.index import build

HEAD = """\
##fileformat=VCFv4.2
##contig=<ID=chr1>
##contig=<ID=chr2>
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO
"""


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(build, "BLOCK_BYTES", 4096)


def write_vcf(path, contigs=("chr1", "chr2"), step=100):
    rng = random.Random(1)
    with path.open("w") as file:
        file.write(HEAD)
        for contig in contigs:
            for position in range(0, 8000 * step, step):
                reach = [f"END={position + 9000}", "SVLEN=-9000"][position % 3 == 0]
                alt, info = ("<DEL>", reach) if rng.random() < 0.002 else ("C", ".")
                file.write(
                    f"{contig}\t{position}\trs{rng.getrandbits(30)}\tA\t{alt}\t.\t.\t{info}\n"
                )
    return path


def packed(path, packing):
    target = path.with_suffix(".bcf" if packing == "bcf" else ".vcf.gz")
    if packing == "gzip":
        target.write_bytes(gzip.compress(path.read_bytes()))
    elif packing == "bgzf":
        pysam.tabix_compress(str(path), str(target))
    elif packing == "bcf":
        with (
            pysam.VariantFile(str(path)) as source,
            pysam.VariantFile(str(target), "wb", header=source.header) as output,
        ):
            for variant in source:
                output.write(variant)
    return path if packing == "text" else target


def index(path):
    result = CliRunner().invoke(main, ["index", str(path)], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize("packing", ["text", "gzip", "bgzf"])
def test_an_unsorted_file_gives_the_same_regions(tmp_path, monkeypatch, packing):
    path = packed(write_vcf(tmp_path / "a.vcf", ("chr1", "chr2", "chr1")), packing)
    assert "indexed in" in index(path)
    rng = random.Random(2)
    for first in [1, *(rng.randrange(1, 800_000) for _ in range(8))]:
        regions = [f"{rng.choice('12')}:{first}-{first + 150}", f"chr2:{first}-{first}"]
        indexed, scanned = (
            list(streamapi.read(path, "vcf", region=regions, cursors=True, index=is_on))
            for is_on in (True, False)
        )
        assert indexed == scanned != []
    monkeypatch.setattr(_native, "select", None)
    assert list(streamapi.read(path, "vcf", region="chr2:900000-900100")) == []


@pytest.mark.parametrize(
    ("packing", "step", "suffix"),
    [("bgzf", 100, ".tbi"), ("bgzf", 100_000, ".csi"), ("bcf", 100, ".csi")],
)
def test_a_sorted_bgzf_file_gets_an_index_that_htslib_reads(tmp_path, packing, step, suffix):
    path = packed(write_vcf(tmp_path / "a.vcf", step=step), packing)
    assert f"made {path.name}{suffix}" in index(path)
    assert {file.name for file in tmp_path.iterdir()} == {"a.vcf", path.name, path.name + suffix}
    with pysam.VariantFile(str(path)) as variants:
        assert 7000 * step in [v.pos for v in variants.fetch("chr2", 7000 * step - 1, 7000 * step)]
    assert "up to date" in index(path)
