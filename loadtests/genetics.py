"""Filters on a cohort's calls and trios, through HTTP, beside bcftools."""

import subprocess
from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from loadtests.harness import Bench, Figure, Side, benchmark, compare, speedup
from loadtests.server import dataset_toml, serving, stream_path
from loadtests.variants import run_into

TARGET = 4
DE_NOVO = "child.zygosity = het and mother.zygosity = hom_ref and father.zygosity = hom_ref"


def _sites(path: Path) -> Iterator[Hashable]:
    with path.open(encoding="utf-8") as file:
        yield from (tuple(line.split("\t", 5)[:5]) for line in file if line[0] != "#")


def _race(
    bench: Bench, path: Path, where: str, command: list[str], **settings: object
) -> tuple[float, float]:
    peer = Side(partial(run_into, ["bcftools", *command, str(path)]), _sites)
    with serving(dataset_toml("genomes", "vcf", path, **settings)) as server:
        request = stream_path("genomes", format="vcf", calls="false", where=where)
        return compare(Side(partial(server.curl, request), _sites), peer, bench.runs)


def same_sample(bench: Bench) -> Iterator[Figure]:
    where = "any(calls, zygosity = hom_alt and GQ >= 99 and DP >= 45)"
    command = ["view", "--threads", "2", "-G", "-i", 'GT="AA" & FMT/GQ>=99 & FMT/DP>=45']
    medians = _race(bench, bench.data["scored-cohort.vcf.gz"], where, command)
    yield speedup("A good homozygous call, 6,109 variants", "`bcftools view`", medians, TARGET)


def trio(bench: Bench) -> Iterator[Figure]:
    path = bench.data["tenfold-cohort.vcf.gz"]
    names = subprocess.check_output(["bcftools", "query", "-l", path], text=True).split()
    places = len(names) // 2, len(names) // 2 + 1, len(names) // 2 + 2
    family = [names[place] for place in places]
    # With -s, `query` parses only these samples, which `view -i` does not.
    command = ["query", "-s", ",".join(family), "-i", 'GT[0]="het" && GT[1]="RR" && GT[2]="RR"']
    command += ["-f", "%CHROM\t%POS\t%ID\t%REF\t%ALT\t%QUAL\t%FILTER\t%INFO\n"]
    with TemporaryDirectory() as folder:
        ped = Path(folder, "trio.ped")
        ped.write_text(f"family {' '.join(family)} 1 2\n")
        medians = _race(bench, path, f"any(trios, {DE_NOVO})", command, families=str(ped))
    yield speedup("De novo in one trio, 61,090 variants", "`bcftools query`", medians, TARGET)


main = benchmark(__doc__, {"same-sample": same_sample, "trio": trio})

if __name__ == "__main__":
    main()
