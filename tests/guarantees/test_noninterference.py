"""Confined, as noninterference: what is hidden has no effect on what a restricted user receives.

Each test makes two worlds that differ only outside the grant, in the lengths of hidden values and
in the number of hidden records. It compares every write, with sealed cursors blanked.
"""

import json
import math
import random
import re

import pysam
import pytest

from streamapi.engine import batching
from streamapi.engine.events import Batch, End, Idle
from streamapi.engine.formats import make_framing
from streamapi.errors import StreamError
from streamapi.sources import seal
from streamapi.sources.index import build
from tests.support import encodings
from tests.support.bgzf import write_bgzf
from tests.support.engine import Engine
from tests.support.genomes import declare, vcf_text
from tests.support.indexing import open_each

START = 1_700_000_000
VISIBLE = 120
CELLS = {
    "time": "t",
    "key": "ident",
    "topic": "{type}.{ident}",
    "types": {"alt": "integer"},
    "cursor_secret": "secret",
    "live": True,
}
DATASETS = {
    "feed": CELLS,
    "table": CELLS | {"kind": "table", "path": "a.csv"},
    "vcf": {"kind": "vcf", "path": "a.vcf.gz", "cursor_secret": "secret"},
}
AIRLINE = {"where": "ident ~ UAL*", "hide": ["reg"]}
GRANTS = {"feed": AIRLINE, "table": AIRLINE, "vcf": {"samples": ["mine"], "regions": ["c"]}}
CELL_QUERIES = [
    {},
    {"cursors": True, "limit": 40},
    {"where": "ident = GOV1"},
    {"where": "ident in (UAL1, GOV1)"},
    {"where": "alt > 500", "since": START + 30, "until": START + 90},
    {"topics": "*.GOV1,*.UAL2"},
    {"every": 20},
    {"control": False},
]
VCF_QUERIES = [
    {},
    {"region": "c:3000-9000", "cursors": True},
    {"region": "far"},
    {"where": "calls.DP > 60", "limit": 30},
    {"format": "vcf", "control": True},
    {"format": "ga4gh"},
]
FORMATS = ["sse", "arrow", *encodings.DECODERS]


@pytest.fixture(autouse=True)
def _no_clock_and_small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr(batching, "HOLD_SECONDS", math.inf)
    monkeypatch.setattr(build, "BLOCK_BYTES", 1024)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def blank(monkeypatch):
    """Blanks what has been sealed, and leaves its length. Any other cursor stays as it is."""
    heads, make = set(), seal.Seal._head

    def spy(self, prefix, salt):
        heads.add(seal._encode(head := make(self, prefix, salt)).encode())
        return head

    def blanked(data):
        for head in heads:
            while (at := data.find(head)) >= 0:
                data = data[:at] + b"#" * (len(head) + 22) + data[at + len(head) + 22 :]
        return data

    def blank_all(writes):
        writes = list(map(blanked, writes))
        heads.clear()
        return writes

    monkeypatch.setattr(seal.Seal, "_head", spy)
    return blank_all


def cell_line(kind, **cells):
    if kind == "table":
        text = ",".join(f'"{value}"' for value in cells.values())
    else:
        text = "\t".join(f"{key}\t{value}" for key, value in cells.items())
    return text.encode(errors="surrogateescape") + b"\n"


def cell_rounds(kind, world):
    """For each visible record, the hidden lines before it, and its own."""
    rng = random.Random(world)
    for n in range(VISIBLE):
        hidden = b""
        for _ in range(rng.choice([0, 0, 1, 3, 40]) if world else 0):
            ident, odd = rng.choice(["GOV1", "DAL7"]), rng.choice(["1", "\udcff", "x" * 90])
            hidden += cell_line(kind, t=odd, ident=ident, type=odd, alt=odd, reg=odd)
            if kind == "feed" and rng.random() < 0.1:
                hidden += b"ident\t%b\tcut short\n" % ident.encode()
        reg = rng.choice(["", "no", "yes", "\udcff", "N" * 200]) if world else "N1"
        own = {"t": START + n, "ident": f"UAL{n % 3}", "type": "\udcfe" if n % 50 == 7 else "p"}
        line = cell_line(kind, **own, alt="ground" if n % 40 == 9 else n * 10, reg=reg)
        if n == 100:
            line += cell_line(kind, ident="UAL1", alt=1).replace(b"\t1", b"")
        yield hidden, line


def variants(world):
    rng, lines = random.Random(world), []
    for n in range(VISIBLE):
        for extra in range(rng.choice([0, 0, 2, 30]) if world else 0, -1, -1):
            theirs = f"{rng.choice(['0/1', '1/1', '.'])}:{rng.randrange(10 ** rng.randrange(1, 9))}"
            mine = "0/0:1" if extra else f"0/1:{n}"
            note = "x" * rng.randrange(1, 200)
            lines.append(f"c {100 * n + 50 - extra} . A C 9 PASS WHO={note} GT:DP {mine} {theirs}")
    lines += [f"far {pos + 1} . A C 9 PASS . GT 1/1 0/1" for pos in range(70 * world)]
    meta = [f"##contig=<ID={name}>" for name in ("c", "far")]
    meta += [declare("INFO", "WHO", "1", "String"), declare("FORMAT", "GT", "1", "String")]
    meta += [declare("FORMAT", "DP", "1", "Integer")]
    return vcf_text(*lines, samples=["mine", "other" * (world + 1)], meta=meta)


def cell_file(folder, kind):
    path = folder / ("a.csv" if kind == "table" else "a.tsv")
    first = cell_line(kind, t=START, ident="GOV1", type="p", alt=0, reg=folder.name)
    path.write_bytes((b"t,ident,type,alt,reg\n" if kind == "table" else b"") + first)
    return path


def make_world(tmp_path, kind, world, is_indexed=False):
    (folder := tmp_path / str(world)).mkdir()
    if kind == "vcf":
        path = write_bgzf(folder / "a.vcf.gz", variants(world), 900)
    else:
        with (path := cell_file(folder, kind)).open("ab") as file:
            file.writelines(hidden + own for hidden, own in cell_rounds(kind, world))
    engine = Engine(folder, DATASETS[kind], block_bytes=2000)
    if is_indexed and kind == "vcf":
        pysam.tabix_index(str(path), preset="vcf")
        return Engine(folder, DATASETS[kind], block_bytes=2000)
    for file, handle in open_each(engine.source.catalog) if is_indexed else ():
        build.update(file, handle, lambda share: None)
    return engine


class Receiver:
    """Keeps each write apart, as chunks, messages and flushes do."""

    def __init__(self, engine, grant, **query):
        if query.get("format") == "arrow" and grant is AIRLINE:
            query["fields"] = "t,ident,type,alt"
        self.output, self.stream = engine.service.open_stream(
            engine.caller(grant), "feed", query, make_framing
        )
        self.writes = [b"".join(self.output.start(self.stream.first_cursor))]

    def receive(self, is_enough=lambda: False):
        try:
            while not isinstance(event := self.stream.step(), End):
                if isinstance(event, Batch):
                    self.writes.append(b"".join(self.output.batch(event)))
                elif is_enough():
                    return self.writes
                elif isinstance(event, Idle):
                    self.stream.wait(event, longest=0.002)
            self.writes.append(b"".join(self.output.end(event)))
        except StreamError as error:
            self.writes.append(b"".join(self.output.error(error)) + error.detail.encode())
        self.stream.close()
        return self.writes

    def catch_up(self, engine):
        end = engine.source.end()
        return self.receive(lambda: self.stream.is_on_tail and self.stream.position == end)


@pytest.mark.parametrize("is_indexed", [False, True])
@pytest.mark.parametrize("kind", DATASETS)
def test_a_replay_does_not_depend_on_what_is_hidden(tmp_path, blank, kind, is_indexed):
    worlds = [make_world(tmp_path, kind, world, is_indexed) for world in range(3)]
    queries = VCF_QUERIES if kind == "vcf" else CELL_QUERIES
    queries = queries + [{"format": name, "control": True, "cursors": True} for name in FORMATS]
    for query in queries:
        first, *others = (blank(Receiver(each, GRANTS[kind], **query).receive()) for each in worlds)
        assert others == [first, first], query
    assert len(first) > 5
    whole = worlds[2].read(GRANTS[kind])
    assert len(whole.records) == VISIBLE < len(worlds[2].read().records) / 2
    assert whole.lines[-1]["skipped"] == (kind != "vcf")


@pytest.mark.parametrize("kind", DATASETS)
def test_pages_do_not_depend_on_what_is_hidden(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("streamapi.engine.pages._MOST_BYTES", 500)
    monkeypatch.setattr("streamapi.engine.pages._LEAST_BYTES", 0)
    first, *others = (
        list(make_world(tmp_path, kind, world).pages(GRANTS[kind], page_size=50))
        for world in range(3)
    )
    assert others == [first, first]
    assert sum(map(len, first)) == VISIBLE and len(first[0]) < 50


@pytest.mark.parametrize("is_indexed", [False, True])
@pytest.mark.parametrize("kind", ["feed", "table"])
def test_following_does_not_depend_on_what_is_hidden(tmp_path, blank, kind, is_indexed):
    queries = [{}, {"topics": "*.GOV1"}, {"where": "ident = UAL1", "format": "protobuf"}]
    seen = []
    for world in range(2):
        engine = make_world(tmp_path, kind, world, is_indexed)
        [path] = (tmp_path / str(world)).glob("a.*")
        followers = [Receiver(engine, AIRLINE, follow=True, **query) for query in queries]
        with path.open("ab", buffering=0) as file:
            for lines in [(b"",), *list(cell_rounds(kind, world))[85:110]]:
                for written in lines:
                    file.write(written)
                    for follower in followers:
                        follower.catch_up(engine)
        seen.append(blank([write for follower in followers for write in follower.writes]))
        for follower in followers:
            follower.stream.close()
        assert followers[0].stream.counts.records == VISIBLE + 25
    assert seen[0] == seen[1]


@pytest.mark.parametrize("name", ["arrow", *encodings.DECODERS])
@pytest.mark.parametrize("kind", DATASETS)
def test_a_batch_of_many_passes_holds_its_records_and_resumes(tmp_path, kind, name):
    engine, grant = make_world(tmp_path, kind, 1), GRANTS[kind]
    decode = encodings.DECODERS.get(name, encodings.arrow_lines)
    lines = decode(b"".join(Receiver(engine, grant, format=name, control=True).receive()))
    field = "pos" if kind == "vcf" else "t"
    values = [line[field] for line in lines if "_stream" not in line]
    assert values == [record[field] for record in engine.records(grant)]
    count = 0
    for line in lines:
        count += "_stream" not in line
        if line.get("_stream") == "checkpoint":
            rest = engine.records(grant, cursor=line["cursor"])
            assert [record[field] for record in rest] == values[count:]


def test_a_record_waits_for_its_batch_no_longer_than_the_clock_allows(tmp_path, monkeypatch):
    (tmp_path / "a.tsv").write_text("ident\tUAL1\n" * 3 + "ident\tGOV1\n" * 2000)
    monkeypatch.setattr(batching, "HOLD_SECONDS", 0)
    reading = Engine(tmp_path, block_bytes=500).open({"where": "ident ~ UAL*"})
    reading.run_until(lambda: len(reading.reply.records) == 3)
    assert reading.stream.position.address < 1000


def test_an_interruption_resumes_before_the_records_that_were_held_back(tmp_path):
    (tmp_path / "a.tsv").write_text("ident\tUAL1\n" * 3 + "ident\tGOV1\n" * 2000)
    engine, grant = Engine(tmp_path, block_bytes=500), {"where": "ident ~ UAL*"}
    reading = engine.open(grant)
    reading.run_until(lambda: reading.stream.counts.denied > 100)
    reading.stream.interrupt(StreamError("shutting_down", ""))
    reply = reading.run_until()
    assert (len(reply.records), len(engine.records(grant, cursor=reply.cursor))) == (1, 2)


def test_cursors_progress_and_warnings_do_not_give_a_hidden_columns_length(tmp_path, blank):
    bodies = []
    for world in range(2):
        rng = random.Random(world)
        rows = [f"{n},{rng.choice(['yes', 'no'])}\n" for n in range(200)]
        rows[150] = "short\n"
        (tmp_path / "a.csv").write_text("n,ill\n" + "".join(rows) + "torn")
        dataset = {"kind": "table", "path": "a.csv", "cursor_secret": "secret"}
        engine = Engine(tmp_path, dataset, block_bytes=100)
        bodies.append(blank(Receiver(engine, {"hide": ["ill"]}, cursors=True).receive()))
    assert bodies[0] == bodies[1]
    assert re.search(rb'"malformed_line","detail":"a.csv: ', b"".join(bodies[0]))


def test_a_follower_is_told_nothing_as_denied_records_are_written(tmp_path):
    path = cell_file(tmp_path, "feed")
    engine = Engine(tmp_path, CELLS)
    for query in ({"topics": "*.GOV1"}, {}):
        follower = Receiver(engine, AIRLINE, follow=True, **query)
        before = list(follower.catch_up(engine))
        for n in range(5):
            with path.open("ab") as file:
                file.write(cell_line("feed", t=START + n, ident="GOV1", type="p"))
            assert follower.catch_up(engine) == before
        follower.stream.close()


def test_heartbeats_do_not_tell_whether_anything_was_written(tmp_path):
    cell_file(tmp_path, "feed")
    follower = Receiver(Engine(tmp_path, CELLS), AIRLINE, follow=True, heartbeat=0.05)
    writes = follower.receive(lambda: len(follower.writes) > 3)
    follower.stream.close()
    assert len({json.loads(write)["cursor"] for write in writes}) == len(writes)


def test_a_denied_key_gives_what_an_absent_one_gives(tmp_path, blank):
    engine = make_world(tmp_path, "table", 1, is_indexed=True)
    denied, absent = (
        blank(Receiver(engine, AIRLINE, where=f"ident = {key}").receive())
        for key in ("GOV1", "GOV2")
    )
    assert denied == absent


def test_a_key_that_the_grant_rules_out_is_read_no_more_than_an_absent_one(tmp_path):
    lines = (cell_line("feed", t=START + n, ident="GOV1", type="p") for n in range(500))
    (tmp_path / "a.tsv").write_bytes(b"".join(lines))
    engine = Engine(tmp_path, CELLS)
    for file, handle in open_each(engine.source.catalog):
        build.update(file, handle, lambda share: None)

    def lines_judged(where):
        receiver = Receiver(engine, AIRLINE, where=where)
        receiver.receive()
        return receiver.stream.counts.denied

    assert (
        lines_judged("ident = GOV1") == lines_judged("ident = UAL9") < lines_judged("has(t)") / 10
    )


def test_a_topic_that_the_grant_rules_out_wakes_no_follower(tmp_path):
    cell_file(tmp_path, "feed")
    follower = Receiver(Engine(tmp_path, CELLS), AIRLINE, topics="*.GOV1,*.UAL2")
    follower.receive()
    assert follower.stream.plan.waking_topics == ["*.UAL2"]
