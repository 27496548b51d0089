"""Trimming and counting on real and random cohorts, with bcftools as the judge."""

import random
import subprocess
from itertools import combinations_with_replacement

import pytest

from tests.support.genomes import Genomes, declare, vcf_text
from tests.support.needs import needs_program

pytestmark = needs_program("bcftools")
SITE = "%CHROM %POS %REF %ALT %AC %AN"


def bcftools(*arguments, text=None):
    command = ["bcftools", *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, check=True).stdout


def table(text, layout):
    return bcftools("query", "-f", layout + "\n", text=text).decode().splitlines()


def their_subset(text, samples):
    return bcftools("view", "-s", ",".join(samples), "-a", "-c", 1, text=text)


def random_cohort(chance, samples):
    records = []
    for pos in range(1, 300):
        alts = chance.sample(["C", "G", "T", "AC", "ACC"], chance.randint(1, 5))
        alleles, calls = range(len(alts) + 1), []
        weights = [chance.choice([0.02, 0.2, 5]) for _ in range(len(alts) + 2)]
        for _ in samples:
            ploidy = chance.choice([1, 2, 2])
            genotype = chance.choices([*map(str, alleles), "."], weights, k=ploidy)
            depths, likelihoods = (
                ",".join(str(chance.randrange(99)) for _ in each)
                for each in (alleles, combinations_with_replacement(alleles, ploidy))
            )
            calls.append(f"{chance.choice('/|').join(genotype)}:{depths}:{likelihoods}")
        info = f"EACH={','.join(alts)};READS={','.join(map(str, alleles))}"
        records.append(f"1 {pos} . A {','.join(alts)} . . {info} GT:AD:PL {' '.join(calls)}")
    meta = [
        "##contig=<ID=1>",
        declare("INFO", "EACH", "A", "String"),
        declare("INFO", "READS", "R", "Integer"),
        declare("FORMAT", "GT", "1", "String"),
        declare("FORMAT", "AD", "R", "Integer"),
        declare("FORMAT", "PL", "G", "Integer"),
    ]
    return vcf_text(*records, samples=samples, meta=meta).encode()


@pytest.mark.parametrize("seed", range(3))
def test_trimming_a_random_cohort(genomes, seed):
    chance, samples = random.Random(seed), [f"person{n}" for n in range(8)]
    text, kept = random_cohort(chance, samples), sorted(chance.sample(samples, 3))
    data = genomes(text, withdrawn=set(samples) - set(kept), info=["EACH", "READS"])
    layout = SITE + " %EACH %READS[ %GT %AD %PL]"
    expected = table(their_subset(text, kept), layout)
    assert table(data.get(format="vcf").body, layout) == expected
    assert len(expected) > 100


@pytest.mark.parametrize(
    ("name", "step", "calls"),
    [
        ("1kg_phase3_chr22_2504.vcf.gz", 8, "%GT"),
        ("haploid_chrX.vcf", 2, "%GT %AD %PL"),
        ("gvcf_ceutrio.bcf", 1, "%GT %AD %PL"),
    ],
)
def test_trimming_a_real_file(shared, name, step, calls):
    path = shared / "vcf" / name
    samples = Genomes(path).describe()["samples"][::step]
    ours = Genomes(path, samples=samples, trim_alleles=True).get(format="vcf").body
    # bcftools leaves AD alone where the header does not say that it goes by allele.
    text = bcftools("view", "-s", ",".join(samples), path).replace(b"AD,Number=.", b"AD,Number=R")
    layout = f"{SITE}[ {calls}]"
    expected = table(their_subset(text, samples), layout)
    assert table(ours, layout) == expected != []


def test_trimming_alone_may_leave_a_site_with_no_alt(shared):
    path, layout = shared / "vcf/1kg_2020_chrM.vcf.gz", "%POS %REF %ALT %AN[ %GT %PL]"
    ours = Genomes(path, trim_alleles=True).get(format="vcf").body
    assert table(ours, layout) == table(bcftools("view", "-I", "-a", path), layout) != []


@pytest.mark.parametrize("least", [2, 5])
def test_min_count_on_a_real_cohort(shared, least):
    path = shared / "vcf/1kg_phase3_chr22_2504.vcf.gz"
    samples = Genomes(path).describe()["samples"][::8]
    expected = []
    for line in table(bcftools("view", "-Ou", "-s", ",".join(samples), path), SITE):
        *site, alts, counts, total = line.split()
        pairs = list(zip(alts.split(","), map(int, counts.split(",")), strict=True))
        kept = [pair for pair in pairs if pair[1] >= least]
        rests = (int(total) - sum(count for _, count in each) for each in (pairs, kept))
        if kept and not any(0 < rest < least for rest in rests):
            columns = (",".join(map(str, column)) for column in zip(*kept, strict=True))
            expected.append(" ".join([*site, *columns, total]))
    ours = Genomes(path, samples=samples, min_count=least).get(format="vcf").body
    assert table(ours, SITE) == expected
    assert len(expected) > 300


def test_files_with_samples_in_any_order_agree_with_the_whole(shared, tmp_path):
    whole = shared / "vcf/1kg_phase3_chr22_2504.vcf.gz"
    samples = Genomes(whole).describe()["samples"][:60]
    text = bcftools("view", "-s", ",".join(samples), "-c", 1, whole)
    layout = "%POS %ALT[ %GT]"
    for number, part in enumerate((samples, samples[::-1], samples[40:10:-1])):
        bcftools("view", "-s", ",".join(part), "-o", tmp_path / f"{number}.vcf", text=text)
    rows = table(text, layout)
    cut = [" ".join([*r[:2], *"." * 11, *r[13:43], *"." * 19]) for r in map(str.split, rows)]
    assert table(Genomes(tmp_path / "*.vcf").get(format="vcf").body, layout) == rows + rows + cut
