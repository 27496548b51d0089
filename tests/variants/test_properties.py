"""Random files, grants, queries, block sizes and resume points, against the reference."""

import gzip
import random

import pytest

from tests.reference.variants import Vcf
from tests.support.genomes import declare, vcf_text

NUMBERS = [
    "0",
    "7",
    "12",
    "007",
    "+3",
    "-4",
    "-0.5",
    ".5",
    "5.",
    "0.25",
    "00.5",
    "1e-7",
    "2E+3",
    "1.2.3",
    ".",
    ".",
    "nan",
    "-INF",
    "1e999",
    "many",
    "12345678901234567890",
    "0.12345678901234",
    "0.123456789012345",
    "1234567890123456",
]
WORDS = [
    "a",
    ".",
    "x%3By",
    "50%",
    "%25%41",
    'q"r',
    "b\\s",
    "é",
    "\u2028",
    "w" * 16,
    "w" * 17,
    "a=b",
]
INFO = {
    "DP": ("1", "Integer"),
    "MQ": ("1", "Float"),
    "AF": ("A", "Float"),
    "AC": ("A", "Integer"),
    "TAGS": (".", "String"),
    "NOTE": ("1", "String"),
    "DB": ("0", "Flag"),
    "END": ("1", "Integer"),
    "SVLEN": (".", "Integer"),
    "A_KEY_THAT_IS_LONGER_THAN_THIRTY_TWO_BYTES": ("2", "Float"),
}
CALLS = {"GT": ("1", "String"), "DP": ("1", "Integer"), "GL": ("G", "Float"), "FT": ("1", "String")}
CONTIGS = ["1", "chr2", "X"]


def _value(rng, number, type):
    pool = WORDS if type == "String" else NUMBERS
    return ",".join(rng.choices(pool, k=1 if number == "1" else rng.randint(1, 3)))


def _info(rng, pos):
    entries = []
    for key in rng.choices([*INFO, "ODD"], k=rng.randint(0, 7)):
        if key == "DB" or rng.random() < 0.1:
            entries.append(key)
        elif key == "END":
            entries.append(f"END={pos + rng.randint(-30, 90)}")
        elif key == "SVLEN":
            entries.append("SVLEN=" + ",".join(rng.choices(["-40", "9", "."], k=rng.randint(1, 2))))
        else:
            entries.append(f"{key}={_value(rng, *INFO.get(key, ('1', 'String')))}")
    return ";".join(entries) or "."


def _calls(rng, count):
    keys = ["GT"] * (rng.random() < 0.9) + rng.sample(["DP", "GL", "FT", "XX"], rng.choice([0, 2]))
    genotypes = ["0|0"] * rng.choice([2, 60]) + ["0/1", "./.", "2|1", "./1"]
    if rng.random() < 0.5:
        genotypes += ["1", ".", "0/1/2", "|1|0", "0/10"]

    def column():
        values = [
            rng.choice(genotypes) if key == "GT" else _value(rng, *CALLS.get(key, CALLS["FT"]))
            for key in keys
        ]
        return ":".join(values[: rng.choice([1, 9, 9])]) or "."

    return [":".join(keys) or ".", *(column() for _ in range(count))]


def random_vcf(rng):
    samples = [f"s{number}" for number in range(rng.choice([0, 1, 3, 3, 9, 150]))]
    records = []
    for _ in range(25):
        pos = rng.randint(1, 300)
        cells = [
            rng.choice(CONTIGS),
            str(pos),
            rng.choice([".", "rs1", "rs2;rs3"]),
            rng.choice(["A", "ACGT", "T" * 40]),
            rng.choice([".", "G", "C,T", "<DEL>", "<INS>,<DUP:TANDEM>", "<INS>"]),
            rng.choice(NUMBERS),
            rng.choice([".", "PASS", "low;near"]),
            _info(rng, pos),
        ]
        records.append(" ".join(cells + (_calls(rng, len(samples)) if samples else [])))
    meta = [f"##contig=<ID={name}>" for name in CONTIGS]
    meta += [declare("INFO", key, *shape) for key, shape in INFO.items()]
    meta += [declare("FORMAT", key, *shape) for key, shape in CALLS.items()]
    return vcf_text(*records, meta=meta, samples=samples, version=rng.choice(["4.2", "4.3"]))


def _regions(rng):
    def one():
        contig, first = rng.choice(["1", "chr1", "2", "chr2", "X"]), rng.randint(1, 300)
        return rng.choice([contig, *[f"{contig}:{first}-{first + rng.choice([0, 20, 150])}"] * 3])

    return [one() for _ in range(rng.randint(1, 5))]


def _some(rng, choices):
    return {name: value for name, value in choices.items() if value and rng.random() < 0.4}


def _subset(rng, names):
    return rng.sample(names, rng.randint(1, min(len(names), 4))) if names else []


def _any(values, test):
    return any(map(test, values if isinstance(values, list) else [values]))


CONDITIONS = {
    "end >= 150": lambda v: v["end"] >= 150,
    "filter = PASS or id = rs3": lambda v: "PASS" in v["filter"] or "rs3" in v["id"],
    "not has(info.DB)": lambda v: "DB" not in v["info"],
    "info.AF = 0.25": lambda v: _any(v["info"].get("AF"), lambda share: share == 0.25),
    'info.TAGS = "x;y"': lambda v: _any(v["info"].get("TAGS"), lambda tag: tag == "x;y"),
    'calls.GT = "0/1"': lambda v: "0/1" in v.get("calls", {}).get("GT", ()),
}


def _case(rng, samples):
    grant = _some(
        rng,
        {
            "regions": _regions(rng),
            "samples": _subset(rng, samples),
            "info": ["DB", "TAGS", "AF", *_subset(rng, [*INFO, "ODD"])],
            "hide": _subset(rng, ["qual", "info.MQ", "info.AN", "calls.DP", "calls.FT"]),
            "all_sites": True,
        },
    )
    masks_info = "samples" in grant and "info" not in grant
    fields = ["chrom", "pos", "end", "alt", "info", "info.AF", "calls", "calls.GT", "calls.GL"]
    query = _some(
        rng,
        {
            "region": _regions(rng),
            "samples": _subset(rng, grant.get("samples", samples)),
            "fields": _subset(rng, fields),
            "where": rng.choice([c for c in CONDITIONS if not (masks_info and "info." in c)]),
        },
    )
    return grant, query | {"calls": rng.random() < 0.85}


@pytest.mark.parametrize("seed", range(30))
def test_streams_match_the_reference_however_they_are_cut(genomes, seed):
    rng = random.Random(seed)
    text = random_vcf(rng)
    reference = Vcf(text)
    stored = rng.choice([text, text.replace("\n", "\r\n"), text[:-1], gzip.compress(text.encode())])
    assert genomes(stored).get().records == reference.variants
    for _ in range(6):
        grant, query = _case(rng, reference.samples)
        test = CONDITIONS.get(query.get("where"), lambda _: True)
        expected = list(reference.select(grant, query, test))
        data = genomes(stored, block_bytes=rng.choice([1, 700, 1 << 20]), **grant)
        head = data.get(limit=rng.randint(0, len(expected)), **query)
        rest = data.get(cursor=head.cursor, **query)
        assert head.records + rest.records == expected, (grant, query)
        told = [each.detail for each in head.warnings + rest.warnings]
        assert all(detail.startswith("region lies outside") for detail in told)


@pytest.mark.parametrize("seed", range(100, 120))
def test_vcf_output_reads_back_as_the_same_variants(genomes, seed):
    rng = random.Random(seed)
    text = random_vcf(rng)
    for _ in range(3):
        grant, query = _case(rng, Vcf(text).samples)
        query.pop("fields", None)
        data = genomes(text, **grant)
        direct = data.get(**query)
        again = genomes(data.get(format="vcf", **query).body).get()
        blanks = {"qual": None} if "qual" in grant.get("hide", ()) else {}
        assert again.records == [record | blanks for record in direct.records], (grant, query)
        assert (again.start, again.warnings) == (direct.start, [])


@pytest.mark.parametrize("seed", range(200, 220))
def test_each_damaged_line_is_valid_json_or_a_warning(genomes, seed):
    rng = random.Random(seed)
    lines = random_vcf(rng).encode().splitlines()
    head = [line for line in lines if line.startswith(b"#")]
    damaged = [bytearray(line) for line in lines[len(head) :]]
    for line in damaged:
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(line))
            line[at : at + rng.randint(0, 3)] = rng.choices(b'\t\t;;==::,,..%"\\\0\xff\xc3 0-', k=2)
    reply = genomes(b"\n".join([*head, *damaged, b""])).get()
    skipped = [warning for warning in reply.warnings if warning.code == "malformed_line"]
    assert len(reply.records) + len(skipped) == len(damaged)
