"""A numbered feed, so that a gap or a repeat shows at a glance."""

import itertools
import random

CONFIG = '[datasets.feed]\nkind = "feed"\npath = "feed.tsv"\nlive = true\ntime = "t"\n'
PATH = "/v1/datasets/feed/stream"
COUNT = 12_000  # several blocks


def record(n):
    pad = random.Random(n).randbytes(150).hex()
    return {"n": str(n), "t": str(1000 + n), "type": "arrival" if n % 3 else "position", "é": pad}


RECORDS = [record(n) for n in range(COUNT)]


def append(folder, records):
    with (folder / "feed.tsv").open("a", encoding="utf-8") as file:
        file.writelines("\t".join(itertools.chain(*r.items())) + "\n" for r in records)


def take(stream, count=None):
    """Reads records from a stream of either client; all of them, without a `count`."""
    return stream.take(count) if hasattr(stream, "take") else list(itertools.islice(stream, count))


def budgets(seed, largest):
    """Where a proxy cuts: in the head, in `start`, and then anywhere."""
    chance = random.Random(seed)
    yield from (20, 300)
    while True:
        yield chance.randrange(largest)
