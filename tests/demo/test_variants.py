import pysam
import pytest

from streamapi.demo.variants import CONTIG, sample_names, vcf_lines, write_indexed_vcf


def test_the_seed_decides_the_variants():
    assert list(vcf_lines(9, 5, seed=1)) == list(vcf_lines(9, 5, seed=1)) != list(vcf_lines(9, 5))


def test_htslib_reads_it_through_the_index_and_the_counts_match_the_calls(tmp_path, capfd):
    path = tmp_path / "genomes.vcf.gz"
    write_indexed_vcf(path, vcf_lines(300, 12))
    with pysam.VariantFile(path) as file:
        assert list(file.header.samples) == sample_names(12)
        variants = list(file.fetch(CONTIG))
    assert len(variants) == 300
    for variant in variants:
        copies = sum(sum(call["GT"]) for call in variant.samples.values())
        assert variant.info["AC"] == (copies,)
        assert variant.info["AF"][0] == pytest.approx(copies / 24, rel=1e-4)
    assert capfd.readouterr().err == ""
