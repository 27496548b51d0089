"""VCF through HTTP to curl, beside cyvcf2, bcftools and tabix."""

import subprocess
import time
from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import Path
from struct import pack

import click
import cyvcf2  # type: ignore[import-untyped]
import orjson

from loadtests.harness import (
    CONTROL_PREFIX,
    Bench,
    Figure,
    Side,
    benchmark,
    check,
    compare,
    json_records,
    race,
    speedup,
    under,
)
from loadtests.server import dataset_toml, installation, serving, stream_path

MEMORY_MIB = 200
REGION = "22:30000001-30010000"


def cyvcf2_converts(path: Path, output: Path) -> None:
    # Threads only inflate, and pay off only where there are samples to inflate.
    threads = 2 if cyvcf2.VCF(str(path)).samples else None
    with output.open("wb") as file:
        for variant in cyvcf2.VCF(str(path), samples=[], lazy=True, threads=threads):
            record = {
                "chrom": variant.CHROM,
                "pos": variant.POS,
                "end": variant.end,
                "id": variant.ID.split(";") if variant.ID else [],
                "ref": variant.REF,
                "alt": variant.ALT,
                "qual": variant.QUAL,
                "filter": variant.FILTERS,
                "info": dict(variant.INFO),
            }
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def _as_htslib_holds(value: object) -> Hashable:
    """cyvcf2 gives float32, a scalar for a list of one, and a list of words as one string."""
    values = value if isinstance(value, list) else [value]
    if values and isinstance(values[0], int | float):
        return pack(f"{len(values)}f", *values)
    return ",".join(map(str, values))


def sites_in_json(path: Path) -> Iterator[Hashable]:
    for record in json_records(path):
        info = tuple((key, _as_htslib_holds(value)) for key, value in record.pop("info").items())
        yield _as_htslib_holds(record.pop("qual")), info, orjson.dumps(record)


def calls_in_json(path: Path) -> Iterator[Hashable]:
    for record in json_records(path):
        yield record["pos"], record["ref"], ",".join(record["alt"]), *record["calls"]["GT"]


def calls_in_vcf(path: Path) -> Iterator[Hashable]:
    with path.open(encoding="utf-8") as file:
        for cells in (line.rstrip("\n").split("\t") for line in file if line[0] != "#"):
            yield int(cells[1]), cells[3], cells[4], *cells[9:]


def run_into(command: list[str], output: Path) -> None:
    with output.open("wb") as file:
        subprocess.run(command, stdout=file, check=True)


def seconds_to_first_record(command: list[str]) -> float:
    """From starting the program, for curl and for its peer alike."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        arrived = any(not line.startswith(CONTROL_PREFIX) for line in process.stdout)
        seconds = time.perf_counter() - began
        process.stdout.read()
    if not arrived:
        raise click.ClickException(f"{command[0]} gave no record.")
    return seconds


def _sites(bench: Bench, what: str, name: str, target: float) -> Iterator[Figure]:
    path = bench.data[name]
    with serving(dataset_toml("genomes", "vcf", path, index=False)) as server:
        ours = Side(partial(server.curl, stream_path("genomes", calls="false")), sites_in_json)
        peer = Side(partial(cyvcf2_converts, path), sites_in_json)
        yield speedup(what, "cyvcf2 + orjson", compare(ours, peer, bench.runs), target)
        yield under("Its peak memory", server.peak_mib(), MEMORY_MIB, "MiB")


def no_calls(bench: Bench) -> Iterator[Figure]:
    return _sites(bench, "`calls=false`, 320,977 variants", "repeated.vcf.gz", target=4.5)


def cached_sites(bench: Bench) -> Iterator[Figure]:
    path = bench.data["repeated.vcf.gz"]
    with installation(dataset_toml("genomes", "vcf", path)) as installed:
        installed.build_index()
        size = sum(each.stat().st_size for each in installed.cache.rglob("*") if each.is_file())
        with installed.serving() as server:
            ours = Side(partial(server.curl, stream_path("genomes", calls="false")), sites_in_json)
            medians = compare(ours, Side(partial(cyvcf2_converts, path), sites_in_json), bench.runs)
            yield speedup("`calls=false` with the sites cache", "cyvcf2 + orjson", medians, 25)
            yield under("Its peak memory", server.peak_mib(), MEMORY_MIB, "MiB")
    yield under("The cache's size", 100 * size / path.stat().st_size, 33.3, "% of the file")


def sites_only(bench: Bench) -> Iterator[Figure]:
    return _sites(bench, "Sites-only file, 320,977 variants", "sites.vcf.gz", target=15)


def all_calls(bench: Bench) -> Iterator[Figure]:
    path = bench.data["cohort.vcf.gz"]
    peer = Side(partial(run_into, ["bcftools", "view", "--threads", "2", str(path)]), calls_in_vcf)
    with serving(dataset_toml("genomes", "vcf", path, index=False)) as server:
        ours = Side(partial(server.curl, stream_path("genomes")), calls_in_json)
        medians = compare(ours, peer, 3 * bench.runs)
        yield speedup("All calls, 6,109 variants", "`bcftools view`", medians, target=5)
        yield under("Its peak memory", server.peak_mib(), MEMORY_MIB, "MiB")


def region(bench: Bench) -> Iterator[Figure]:
    path = bench.data["repeated.vcf.gz"]
    tabix = ["tabix", str(path), REGION]
    with serving(dataset_toml("genomes", "vcf", path, index=False)) as server:
        query = stream_path("genomes", region=REGION)
        curl = [*server.curl_command(query), "--no-buffer"]
        check(
            Side(partial(run_into, curl), calls_in_json),
            Side(partial(run_into, tabix), calls_in_vcf),
        )
        peer = partial(seconds_to_first_record, tabix)
        for what, ours in (
            ("from starting curl", partial(seconds_to_first_record, curl)),
            ("from connecting", partial(server.seconds_to_first_record, query)),
        ):
            medians = race(ours, peer, 10 * bench.runs)
            yield speedup(f"First record of a 10 kb region, {what}", "`tabix`", medians, target=0.5)
        yield under("Its peak memory", server.peak_mib(), MEMORY_MIB, "MiB")


main = benchmark(
    __doc__,
    {
        "no-calls": no_calls,
        "cached": cached_sites,
        "sites": sites_only,
        "calls": all_calls,
        "region": region,
    },
)

if __name__ == "__main__":
    main()
