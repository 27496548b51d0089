"""`any`, `all` and `count` on real and random cohorts, with bcftools as the judge."""

import random
import subprocess

import pytest

from tests.support.genomes import Genomes, declare, vcf_text
from tests.support.needs import needs_program

pytestmark = needs_program("bcftools")
# bcftools has a haploid call as neither RR nor AA.
HOM_REF, HOM_ALT = '(GT="RR" | GT="R")', '(GT="AA" | GT="A")'
GOOD_HOMOZYGOTE = "any(calls, zygosity = hom_alt and GQ >= 99 and DP >= 45)"
ON_GENOTYPES = [
    ("any(calls, zygosity = hom_alt)", HOM_ALT),
    ("any(calls, zygosity = het)", 'GT="het"'),
    ("any(calls, zygosity = missing)", 'GT="mis"'),
    ("count(calls, zygosity = het) >= 2", 'N_PASS(GT="het")>=2'),
    ("all(calls, zygosity != hom_ref)", f"N_PASS({HOM_REF})=0"),
]
ON_QUALITY = [
    (GOOD_HOMOZYGOTE, f"{HOM_ALT} & FMT/GQ>=99 & FMT/DP>=45"),
    ("count(calls, GQ < 50 and DP > 10) = 1", "N_PASS(FMT/GQ<50 & FMT/DP>10)=1"),
    ("all(calls, DP >= 20)", "N_PASS(FMT/DP>=20)=N_SAMPLES"),
]
MENDELIAN_ERROR = """any(trios,
    child.zygosity != missing and mother.zygosity != missing and father.zygosity != missing and (
    child.zygosity = hom_ref and (mother.zygosity = hom_alt or father.zygosity = hom_alt)
    or child.zygosity = hom_alt and (mother.zygosity = hom_ref or father.zygosity = hom_ref)
    or child.zygosity = het and (mother.zygosity = hom_ref and father.zygosity = hom_ref
                                 or mother.zygosity = hom_alt and father.zygosity = hom_alt)))"""


def bcftools(*arguments):
    command = ["bcftools", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def theirs(*arguments):
    return [int(line.split()[1]) for line in bcftools(*arguments).splitlines() if line[0] != "#"]


def ours(data, where):
    return data.get(where=where, fields=["pos"]).column("pos")


def require_agreement(path, filters):
    data, found = Genomes(path), 0
    for where, condition in filters:
        expected = theirs("query", "-f", "%CHROM %POS\n", "-i", condition, path)
        assert ours(data, where) == expected, where
        found += len(expected)
    assert found


@pytest.mark.parametrize("name", ["haploid_chrX.vcf", "1kg_2020_chrM.vcf.gz", "gvcf_ceutrio.bcf"])
def test_real_calls_with_qualities(shared, name):
    require_agreement(shared / "vcf" / name, ON_GENOTYPES + ON_QUALITY)


def test_a_real_cohort(shared):
    require_agreement(shared / "vcf/1kg_highcov_chr1.vcf.gz", ON_GENOTYPES[::3])


def test_a_random_cohort(tmp_path):
    chance, samples = random.Random(0), [f"person{n}" for n in range(4)]

    def call():
        genotype = chance.choice("/|").join(chance.choices("00112.", k=chance.choice([1, 2, 2])))
        return f"{genotype}:{chance.choice(['.', 20, 99, 99])}:{chance.randrange(90)}"

    records = [
        f"1 {pos} . A C,G . . . GT:GQ:DP {' '.join(call() for _ in samples)}"
        for pos in range(1, 500)
    ]
    keys = {"GT": "String", "GQ": "Integer", "DP": "Integer"}
    meta = ["##contig=<ID=1>", *(declare("FORMAT", key, "1", kind) for key, kind in keys.items())]
    path = tmp_path / "random.vcf"
    path.write_text(vcf_text(*records, samples=samples, meta=meta))
    require_agreement(path, ON_GENOTYPES + ON_QUALITY)
    apart = "any(calls, zygosity = hom_alt) and calls.GQ >= 99 and calls.DP >= 45"
    assert set(ours(Genomes(path), GOOD_HOMOZYGOTE)) < set(ours(Genomes(path), apart))


@pytest.mark.parametrize(
    ("name", "key", "where", "columns", "condition"),
    [
        ("haploid_chrX.vcf", "CSQ", "Consequence = missense_variant and SIFT ~ 'del*'",
         "Consequence,SIFT", 'Consequence~"missense_variant" && SIFT~"^del"'),
        ("gnomad_v2_exomes.vcf.gz", "vep", "IMPACT = LOW and CANONICAL = YES",
         "IMPACT,CANONICAL", 'IMPACT="LOW" && CANONICAL="YES"'),
        ("gnomad_v4_genomes_Y.vcf.gz", "vep", "DISTANCE > 2000 and STRAND = 1",
         "DISTANCE:Integer,STRAND:Integer", "DISTANCE>2000 && STRAND=1"),
    ],
)  # fmt: skip
def test_vep(shared, name, key, where, columns, condition):
    path = shared / "vcf" / name
    options = "-a", key, "-d", "-c", columns, "-i", condition, "-f", "%CHROM %POS\n"
    expected = set(theirs("+split-vep", path, *options))
    assert set(ours(Genomes(path), f"any(info.{key}, {where})")) == expected != set()


def test_snpeff(shared):
    path = shared / "vcf/1kg_2020_chr20_ann.bcf"
    expected = theirs("view", "-i", 'ANN~"^T|intergenic_region|MODIFIER|"', path)
    where = "any(info.ANN, Allele = T and Annotation = intergenic_region and not has(HGVS.p))"
    assert ours(Genomes(path), where) == expected != []


def test_bcftools_csq(tmp_path):
    (tmp_path / "ref.fa").write_text(">1\nCCCATGTGGAAATAACCCCCCCCCCCCCCCCCCCCC\n")
    parts = {
        "gene": "ID=gene:G1;Name=ONE;biotype=protein_coding",
        "mRNA": "ID=transcript:T1;Parent=gene:G1;biotype=protein_coding",
        "CDS": "Parent=transcript:T1",
    }
    lines = (f"1\t.\t{kind}\t4\t15\t.\t+\t0\t{text}\n" for kind, text in parts.items())
    (tmp_path / "genes.gff").write_text("".join(lines))
    records = "1 9 . G A . . .", "1 10 . A C . . ."
    (tmp_path / "in.vcf").write_text(vcf_text(*records, meta=["##contig=<ID=1>"]))
    path = tmp_path / "out.vcf"
    options = "-l", "-f", tmp_path / "ref.fa", "-g", tmp_path / "genes.gff", "-o", path
    bcftools("csq", *options, tmp_path / "in.vcf")
    assert ours(Genomes(path), "any(info.BCSQ, Consequence = stop_gained and gene = ONE)") == [9]


def test_mendelian_errors(shared, tmp_path):
    path, source = tmp_path / "some.vcf", shared / "vcf/1kg_highcov_chr1.vcf.gz"
    names = random.Random(0).sample(bcftools("query", "-l", source).split(), 60)
    bcftools("view", "-s", ",".join(names), "-M", 2, "-o", path, source)
    trios = [names[at : at + 3] for at in range(0, len(names), 3)]
    data = Genomes(path, families="".join(f"f {' '.join(trio)} 2 1\n" for trio in trios))
    expected = theirs("+mendelian", path, "-p", tmp_path / "families.ped", "-m", "x")
    assert ours(data, MENDELIAN_ERROR) == expected != []
