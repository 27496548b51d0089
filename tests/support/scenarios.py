"""These seeded feeds, grants and queries are as awkward as the format allows."""

import gzip
import random
import sys
from datetime import UTC, datetime

from tests.reference import feed as reference
from tests.support.engine import POOLS, Engine

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BOM = b"\xef\xbb\xbf"
START = 1_700_000_000
LATENESS = 20
SOURCES = ["public", "aireon", "acars"]
VIEWS = ["public", "aireon+public", "public+aireon", "acars+public", "acars", "spy+public", ""]
DATASET = {
    "time": "_c",
    "key": "id",
    "topic": "{type}.{orig}.{dest}",
    "max_lateness": LATENESS,
    "types": {"alt": "integer", "lat": "number", "ground": "boolean", "route": "json"},
    "extract": {"lat": "position:0", "lon": "position:1"},
}
COMPRESSORS = {"": bytes, ".gz": lambda text: gzip.compress(text, 1), ".zst": zstd.compress}
AIRPORTS = ["KJFK", "KLGA", "EGLL", "L 40.6", "Zürich", ""]
VALUES = {
    "type": ["position", "position", "position", "arrival", "departure", ""],
    "ident": ["UAL12", "UAL9", "ual1", "DAL7", "N1é", 'say "hi"', "a\\b"],
    "orig": AIRPORTS,
    "dest": AIRPORTS,
    "alt": ["37000", "30000", "500", "-20", "+0500", "3e4", "1.5", "high", ""],
    "squawk": ["0123", "123", "7700", "x", ""],
    "position": ["{40.6 -73.7}", "51.5 -0.4 9", "{.5}", "{} ", "n/a é", ""],
    "ground": ["true", "F", "0", "maybe", ""],
    "route": ['[1, {"a": "\u2028"}]', '"x"', "null", '1},{"forged":1', "[", ""],
    "reg": ["N12345", "G-ABCD"],
}
ODD_KEYS = ["_stream", "__stream", "_cursor", "stream", "", "kéy", 'q"', "k" * 16, "k" * 17]
ODD_KEYS += ["long" * 7, "long" * 8, "long" * 40, "bad\udcff"]
ODD_TEXT = ['"', "\\", "\0", "\x1f", "\x7f", "\r.", "\x85", "\u2029", "é", "😀", "\udcc3", "\udcff"]
TOPICS = ["position.#", "*.KJFK.*", "**.EGLL", "#", "arrival.*.*", "*._.#", "*.L 40_6.*", "_.#"]
LITERALS = {
    "type": ["position", "arrival", '""'],
    "ident": ["UAL*", '"?AL[0-9]"', "UAL12", "N1?", "M"],
    "orig": ["KJFK", "KLGA", "Zürich", '"L 40.6"'],
    "alt": ["30000", "500", "3e4", '"high"', '"500"', "1.5"],
    "squawk": ["123", "0123", '"200"', "1000"],
    "lat": ["45", "0.5", "40.60"],
    "ground": ["true", "no", "maybe"],
    "reg": ["N*", "G-ABCD"],
    "absent": ["1"],
}


def line_of(pairs):
    return reference.raw("\t".join(cell for pair in pairs for cell in pair))


def odd_pairs(rng):
    if rng.random() < 0.02:
        return [(f"k{rng.randrange(900)}", "v") for _ in range(600)]
    padding = "x" * rng.choice([0, 29, 30, 31, 32, 33, 64, 300])
    text = "".join(rng.sample([padding, *ODD_TEXT], rng.randrange(4)))
    name = rng.choice(list(VALUES))
    return [(rng.choice(ODD_KEYS), text), (name, rng.choice(VALUES[name]))]


def random_record(rng, number, now):
    """Its time is at most LATENESS behind `now`, and `n` tells it from every other."""
    moment = int(now) + 1 - rng.randrange(1, LATENESS)
    iso = datetime.fromtimestamp(moment, UTC).isoformat()
    clock = rng.choice([moment] * 9 + [moment + 0.5, iso, iso[:19], "soon", ""])
    views = rng.sample(VIEWS, rng.randint(1, 3))
    fields = {name: rng.choice(choices) for name, choices in VALUES.items()}
    fields |= {"_c": str(clock), "id": rng.choice(["", *(f"F{n}" for n in range(7))])}
    fields |= {"pedigree": views[0], "views": " ".join(sorted(views))}
    pairs = [("n", str(number)), *(pair for pair in fields.items() if rng.random() < 0.92)]
    if rng.random() < 0.3:
        pairs += odd_pairs(rng)
        rng.shuffle(pairs)
    return line_of(pairs)


def random_lines(rng, count, seconds_apart=0.5):
    """Each holds one record, perhaps followed by a blank or malformed line."""
    lines = []
    for number in range(count):
        end = rng.choice([b"\n"] * 5 + [b"\r\n", b"\t\n", b"\t\r\n"])
        junk = rng.choice([b""] * 30 + [b"\n", b"\r\n", b" \n", b"lone\n", b"a\tb\tc\r\n"])
        lines.append(random_record(rng, number, START + number * seconds_apart) + end + junk)
    return lines


def random_expression(rng, names, depth=2):
    if depth and rng.random() < 0.6:
        left, right = (random_expression(rng, names, depth - 1) for _ in range(2))
        shape = rng.choice(["{} and {}", "{} or {}", "{} or {}", "not ({} and {})", "not {} or {}"])
        return shape.format(left, right)
    name = rng.choice(names)
    one, other = rng.choices(LITERALS[name], k=2)
    sign = rng.choice(["=", "!=", "<", "<=", ">", ">=", "~"])
    return rng.choice(
        [f"{name} {sign} {one}"] * 5 + [f"has({name})", f"{name} in ({one}, {other})"]
    )


def some_of(rng, options, chance):
    return {name: value for name, value in options.items() if rng.random() < chance}


def random_grant(rng, dataset):
    options = {
        "where": random_expression(rng, list(LITERALS)),
        "topics": rng.sample(TOPICS, 3),
        "hide": rng.sample(["reg", "position", "lon", "orig", "id", "_c", "_stream", "alt"], 2),
        "fields": ["n", "lat", *rng.sample([*VALUES, "_c", "id", "views", "_cursor"], 10)],
        "every": rng.choice([1, 7, 60]),
    }
    grant = some_of(rng, options, 0.25)
    if "sources" in dataset:
        grant["sources"] = rng.choice([SOURCES, SOURCES[:2], SOURCES[:1], SOURCES[::2]])
    return grant


def random_query(rng, dataset, grant, span):
    """The query uses only what the grant shows; `span` is the feed's length in seconds."""

    def shown(*names):
        return [name for name in names if reference.is_visible(name, dataset, grant)]

    options = {"fields": ",".join(shown(*rng.sample([*VALUES, "lon", "_stream"], 4), "n"))}
    if names := shown(*LITERALS):
        options["where"] = [random_expression(rng, names) for _ in range(rng.randint(1, 2))]
    if len(shown("type", "orig", "dest")) == 3:
        options["topics"] = ",".join(rng.sample(TOPICS, 3))
    if shown("_c"):
        options["since"] = str(START + rng.randrange(span // 3))
        options["until"] = str(START + span - rng.randrange(span // 3))
    if shown("id"):
        options["shard"] = rng.choice(["0/2", "1/2", "0/3"])
    needed = ["_c", "id", *(["type"] if "throttle" in dataset else [])]
    if shown(*needed) == needed:
        options["every"] = rng.choice(["0.5", "5", "30"])
    return some_of(rng, options, 0.25)


def random_dataset(rng):
    return DATASET | some_of(rng, {"sources": SOURCES, "throttle": "type = position"}, 0.5)


class Scenario:
    """It writes random files in `folder`, and makes random requests for them."""

    def __init__(self, folder, seed, count=240):
        self.rng = rng = random.Random(seed)
        self.folder = folder
        self.dataset = random_dataset(rng)
        self.span = count // 2
        lines = random_lines(rng, count)
        cuts = sorted(rng.choices(range(count), k=rng.choice([0, 1, 3, 12])))
        self.contents = []
        for number, (begin, end) in enumerate(zip([0, *cuts], [*cuts, count], strict=True)):
            content = rng.choice([b"", b"", BOM, b"\n"]) + b"".join(lines[begin:end])
            if end > begin and rng.random() < 0.3:
                content = content.rstrip(b"\r\n")
            suffix = rng.choice(["", *COMPRESSORS])
            (folder / f"part{number}.tsv{suffix}").write_bytes(COMPRESSORS[suffix](content))
            self.contents.append(content)

    def engine(self):
        """Returns a new one each time, as after a restart, with any block size and thread count."""
        block_bytes = self.rng.choice([1, 700, 2000, 4096, 9000, 20_000, 1 << 20, 1 << 20])
        threads = self.rng.choice(list(POOLS))
        return Engine(self.folder, self.dataset, threads=threads, block_bytes=block_bytes)

    def request(self):
        grant = random_grant(self.rng, self.dataset)
        return grant, random_query(self.rng, self.dataset, grant, self.span)

    def expected(self, grant=None, query=None):
        return reference.records(self.contents, self.dataset, grant, query)
