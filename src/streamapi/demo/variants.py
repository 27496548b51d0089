"""The VCF is seeded and phased. As in a population study, most of its alleles are rare."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import pysam

CONTIG = "22"
FIRST_POSITION = 16_050_000
POPULATIONS = ("EAS", "AMR", "AFR", "EUR", "SAS")

_META = [
    "##fileformat=VCFv4.2",
    "##source=streamapi synthetic data",
    f"##contig=<ID={CONTIG},length=51304566>",
    '##FILTER=<ID=PASS,Description="All filters passed">',
    '##FILTER=<ID=LowQual,Description="Quality below 30">',
    '##INFO=<ID=AC,Number=A,Type=Integer,Description="Copies of the alternate allele">',
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Its frequency">',
    '##INFO=<ID=AN,Number=1,Type=Integer,Description="Alleles called">',
    '##INFO=<ID=NS,Number=1,Type=Integer,Description="Samples called">',
    '##INFO=<ID=DP,Number=1,Type=Integer,Description="Reads over all samples">',
    *(
        f'##INFO=<ID={name}_AF,Number=A,Type=Float,Description="Frequency in {name} samples">'
        for name in POPULATIONS
    ),
    '##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">',
    '##INFO=<ID=VT,Number=.,Type=String,Description="SNP or INDEL">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
]


def sample_names(samples: int) -> list[str]:
    return [f"S{number:04}" for number in range(1, samples + 1)]


def vcf_lines(variants: int, samples: int, seed: int = 0) -> Iterator[str]:
    """Yields the header and records. Samples take turns at POPULATIONS, so give at least five."""
    random = Random(seed)
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    for line in [*_META, "\t".join(columns + sample_names(samples))]:
        yield line + "\n"
    position = FIRST_POSITION
    for number in range(1, variants + 1):
        position += random.randint(1, 146)
        ref, alt = random.sample("ACGT", 2)
        if random.random() < 0.04:
            alt = ref + "".join(random.choices("ACGT", k=random.randint(1, 6)))
        quality = min(random.randint(10, 600), 100)
        copies = int((2 * samples) ** random.random() ** 3)
        calls = ["0|0"] * samples
        for haplotype in random.sample(range(2 * samples), copies):
            sample, second = divmod(haplotype, 2)
            calls[sample] = f"{calls[sample][0]}|1" if second else f"1|{calls[sample][2]}"
        info = [
            f"AC={copies};AF={_frequency(calls):.6g};AN={2 * samples};NS={samples}",
            f"DP={random.randint(3 * samples, 10 * samples)}",
            *(
                f"{name}_AF={round(_frequency(calls[turn :: len(POPULATIONS)]), 4):g}"
                for turn, name in enumerate(POPULATIONS)
            ),
            f"AA={ref};VT={'SNP' if len(alt) == 1 else 'INDEL'}",
        ]
        site = f"{CONTIG}\t{position}\tsyn{number:07}\t{ref}\t{alt}\t{quality}"
        verdict = "PASS" if quality >= 30 else "LowQual"
        yield "\t".join([site, verdict, ";".join(info), "GT", *calls]) + "\n"


def _frequency(calls: list[str]) -> float:
    return "".join(calls).count("1") / (2 * len(calls))


def write_indexed_vcf(path: Path, lines: Iterable[str]) -> None:
    """Writes BGZF, with a .tbi beside it."""
    with pysam.BGZFile(str(path), "wb", None) as file:
        for line in lines:
            file.write(line.encode())
    pysam.tabix_index(str(path), preset="vcf", force=True)
