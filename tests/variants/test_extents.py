"""Where a variant lies: its contig in any spelling, and its last base."""

import pytest

from tests.support.engine import Engine

HEADER = "##fileformat=VCFv4.5\n{}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tA\tB\n"


def variants(folder, *sites, contigs=()):
    lines = ["{}\t100\t.\t{}\t{}\t.\t.\t{}\tGT:LEN\t0/1:5\t0/0:500\n".format(*s) for s in sites]
    declared = "".join(f"##contig=<ID={contig}>\n" for contig in contigs)
    (folder / "a.vcf").write_text(HEADER.format(declared) + "".join(lines))
    return Engine(folder, {"kind": "vcf", "path": "a.vcf"})


@pytest.mark.parametrize(
    ("ref", "alt", "info", "end"),
    [
        ("A", "<*>", ".", 599),
        ("A", "C,<NON_REF>", ".", 599),
        ("A", "<*>", "END=200", 200),
        ("A", "C", ".", 100),
        ("ACGTACGTAC", "<DEL>", "SVLEN=2", 109),
        ("A", "<DEL>,<*>", "SVLEN=900,.", 1000),
        ("N", "<TRA>", "CHR2=14;END=9000", 100),
        ("N", "<TRA>", "END=9000", 100),
        ("N", "<INV>", "CHR2=14;END=9000;SVLEN=8900", 100),
        ("N", "<BND>", "END=9000", 100),
        ("N", "N[14:9000[", "END=9000", 100),
        ("N", "]14:9000]N", "SVTYPE=BND;CHR2=1;END=9000", 100),
        ("N", ".", "SVTYPE=CTX;END=9000", 100),
        ("N", "N[1:9000[", "SVTYPE=BND;END=9000", 9000),
        ("N", "<DEL>", "CHR2=chr1;END=9000", 9000),
    ],
)
def test_the_last_base_decides_what_a_region_holds(tmp_path, ref, alt, info, end):
    engine = variants(tmp_path, ("1", ref, alt, info))
    assert engine.records({"regions": [f"1:{end}"]}, fields="end") == [{"end": end}]
    assert engine.records({"regions": [f"1:{end + 1}-"]}) == []


@pytest.mark.parametrize(
    ("grant", "end"),
    [
        ({"samples": ["A"]}, 104),
        ({"hide": ["calls.LEN"]}, 100),
        ({"hide": ["calls"]}, 100),
        ({"fields": ["chrom", "pos", "end"]}, 100),
    ],
)
def test_a_hidden_length_does_not_show_in_the_end(tmp_path, grant, end):
    engine = variants(tmp_path, ("1", "A", "<*>", "."))
    assert engine.records(grant, fields="end") == [{"end": end}]
    assert engine.records(grant, region="1:300") == []


@pytest.mark.parametrize(
    ("written", "asked"),
    [("chr1", "1"), ("1", "chr1"), ("MT", "chrM"), ("chrM", "MT"), ("chrM", "M"), ("M", "chrMT")],
)
@pytest.mark.parametrize("is_declared", [False, True])
def test_a_contig_is_found_in_any_spelling(tmp_path, written, asked, is_declared):
    sites = [(contig, "A", "C", ".") for contig in (written, "2")]
    engine = variants(tmp_path, *sites, contigs=[written, "2"] * is_declared)

    def contigs(grant=None, **query):
        return [record["chrom"] for record in engine.records(grant, **query)]

    assert contigs(region=asked) == contigs({"regions": [asked]}) == [written]
    assert contigs(where=f"chrom = {asked}") == contigs(where=f"chrom in (9, {asked})") == [written]
    assert contigs(where=f"chrom != {asked}") == contigs({"where": f"chrom != {asked}"}) == ["2"]


def test_two_spellings_that_the_header_both_names_stay_apart(tmp_path):
    sites = [(contig, "A", "C", ".") for contig in ("chrM", "MT")]
    engine = variants(tmp_path, *sites, contigs=["chrM", "MT"])
    assert engine.records(where="chrom = MT", fields="chrom") == [{"chrom": "MT"}]
    assert engine.records({"regions": ["chrM"]}, fields="chrom") == [{"chrom": "chrM"}]


def test_a_contig_that_is_not_listed_gets_the_warning_of_one_outside_the_grant(tmp_path):
    engine = variants(tmp_path, ("1", "A", "C", "."), contigs=["1", "2"])
    assert engine.read(where="chrom = chr2").warnings == []
    for grant, contig in ((None, "3"), ({"regions": ["1"]}, "2")):
        detail = f"where: your dataset lists no contig '{contig}'"
        assert engine.read(grant, where=f"chrom = {contig}").warnings == [
            ("matches_nothing", detail)
        ]


def test_regions_that_all_lie_outside_the_grant_get_a_warning(tmp_path):
    engine = variants(tmp_path, ("1", "A", "C", "."), contigs=["1", "2"])
    grant = {"regions": ["1:100-200", "1:900000-900100"]}
    for region in ("2", "3", "1:201-300", ["1:5", "2"]):
        assert [code for code, _ in engine.read(grant, region=region).warnings] == [
            "matches_nothing"
        ]
    for region in ("chr1", "1:200-300", ["2", "1:900100"]):
        assert engine.read(grant, region=region).warnings == []
