"""Grants on a cohort, through HTTP: min_count beside bcftools, and a BED file beside none."""

import random
import subprocess
from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from loadtests.harness import (
    Bench,
    Figure,
    Side,
    benchmark,
    check,
    compare,
    race,
    speedup,
    timed,
)
from loadtests.server import Server, dataset_toml, serving, stream_path
from loadtests.variants import run_into

SAMPLES = 300
MIN_COUNT = 5
REGIONS = 200_000
REQUEST = (16_060_000, 16_061_000)  # as BED counts
_GRANT = "[users.anonymous.grants.genomes]\n"


def _counts(path: Path, *, must_trim: bool) -> Iterator[Hashable]:
    """bcftools chooses whole sites, so its rare alleles and rare REFs are taken out here."""
    with path.open(encoding="utf-8") as file:
        for cells in (line.rstrip("\n").split("\t") for line in file if line[0] != "#"):
            info = dict(entry.partition("=")[::2] for entry in cells[7].split(";"))
            alleles = list(zip(cells[4].split(","), map(int, info["AC"].split(",")), strict=True))
            kept = [each for each in alleles if each[1] >= MIN_COUNT or not must_trim]
            rests = (int(info["AN"]) - sum(count for _, count in some) for some in (alleles, kept))
            if not must_trim or (kept and not any(0 < rest < MIN_COUNT for rest in rests)):
                yield cells[1], cells[3], info["AN"], *kept


def min_count(bench: Bench) -> Iterator[Figure]:
    path = bench.data["tenfold-cohort.vcf.gz"]
    names = subprocess.check_output(["bcftools", "query", "-l", path], text=True).split()
    with TemporaryDirectory() as folder:
        listed = Path(folder, "samples.txt")
        listed.write_text("\n".join(random.Random(0).sample(names, SAMPLES)) + "\n")
        grant = f'{_GRANT}samples = "@some"\nmin_count = {MIN_COUNT}\n'
        config = f'[lists.some]\npath = "{listed}"\n{dataset_toml("genomes", "vcf", path)}{grant}'
        options = ["--threads", "2", "-S", str(listed), "-a", "-c", str(MIN_COUNT), "-G"]
        command = ["bcftools", "view", *options, str(path)]
        peer = Side(partial(run_into, command), partial(_counts, must_trim=True))
        with serving(config) as server:
            request = partial(server.curl, stream_path("genomes", format="vcf"))
            medians = compare(Side(request, partial(_counts, must_trim=False)), peer, bench.runs)
    yield speedup(
        f"`min_count` on {SAMPLES} samples, 61,090 variants", "`bcftools view`", medians, 4
    )


def _read_whole(server: Server, path: str) -> None:
    """With no curl, whose start would hide the difference."""
    with server.request(path) as connection:
        reply = b""
        while not reply.endswith(b"\r\n0\r\n\r\n") and (more := connection.recv(1 << 20)):
            reply += more


def regions(bench: Bench) -> Iterator[Figure]:
    path = bench.data["tenfold-cohort.vcf.gz"]
    chance = random.Random(0)
    starts = (chance.randrange(50_000_000) for _ in range(REGIONS - 1))
    bounds = [REQUEST, *((start, start + 150) for start in starts)]
    with TemporaryDirectory() as folder:
        bed = Path(folder, "targets.bed")
        bed.write_text("".join(f"22\t{start}\t{end}\n" for start, end in bounds))
        datasets = dataset_toml("genomes", "vcf", path) + dataset_toml("whole", "vcf", path)
        grants = f'{_GRANT}regions = "@targets"\n[users.anonymous.grants.whole]\n'
        with serving(f'[lists.targets]\npath = "{bed}"\n{datasets}{grants}') as server:
            region = f"22:{REQUEST[0] + 1}-{REQUEST[1]}"
            paths = [
                stream_path(name, region=region, calls="false") for name in ("genomes", "whole")
            ]
            check(*(Side(partial(server.curl, each)) for each in paths))
            ours, peer = (timed(_read_whole, server, each) for each in paths)
            medians = race(ours, peer, 50 * bench.runs)
    yield speedup(f"1 kb under a grant of {REGIONS:,} regions", "No regions", medians, target=0.5)


main = benchmark(__doc__, {"min-count": min_count, "regions": regions})

if __name__ == "__main__":
    main()
