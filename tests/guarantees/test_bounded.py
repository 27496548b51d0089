"""Memory does not grow with the data or with a slow reader."""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from streamapi.engine.memory import MemoryBudget
from streamapi.engine.pool import FairPool
from streamapi.engine.prefetch import Prefetch, Workers
from streamapi.sources.base import Chunk
from tests.support.engine import Engine
from tests.support.server import wait_until

MEBIBYTE = 1 << 20
# Prints by how much the peak grew between the first file and the whole dataset.
MEASURE = """
import json, os, sys
from pathlib import Path
from streamapi.engine.local import file_settings, open_files

def peak(paths):
    table = file_settings(paths, "feed", time="_c", key="id")
    *_, end = (event.records for event in open_files(table, json.loads(sys.argv[2]))[1])
    status = Path("/proc/self/status").read_text()
    return end, int(status.partition("VmHWM:")[2].split()[0]) * 1024

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
paths = sorted(Path(sys.argv[1]).iterdir())
(_, small), (records, large) = peak(paths[:1]), peak(paths)
print(json.dumps([records, large - small]))
"""


@pytest.fixture(scope="module")
def large_feed(tmp_path_factory):
    """Ten files of 10 MiB, in which no flight and no key name comes twice."""
    folder = tmp_path_factory.mktemp("large")
    for part in range(10):
        numbers = range(part * 20_000, (part + 1) * 20_000)
        text = b"".join(b"_c\t%d\tid\t%0480d\tk%d\tv\n" % (n // 20, n, n) for n in numbers)
        suffix, content = (".gz", gzip.compress(text, 1)) if part % 5 else ("", text)
        (folder / f"{part}.tsv{suffix}").write_bytes(content)
    return folder


@pytest.mark.memory
@pytest.mark.parametrize("query", [{"cursors": True}, {"every": 1}])
def test_ten_times_the_data_takes_no_more_memory(large_feed, query):
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURE, large_feed, json.dumps(query)],
    )
    records, growth = json.loads(printed)
    assert records == 200_000
    assert growth < 40 * MEBIBYTE


@pytest.mark.parametrize(("is_sparse", "most_mib"), [(False, 4), (True, 12)])
def test_a_stalled_reader_has_few_blocks_read_ahead(is_sparse, most_mib):
    class EndlessReader:
        bytes_read = 0

        def next(self, size):
            self.bytes_read += size
            return lambda: Chunk("", block=SimpleNamespace(begin=0, end=size))

    def work(pending, is_ahead):
        chunk = pending()
        return chunk, (None, b"" if is_sparse else bytes(chunk.block.end))

    reader, bytes_taken = EndlessReader(), 0
    workers = Workers(FairPool(2), MEBIBYTE)
    blocks = iter(
        Prefetch(reader, work, workers, MemoryBudget(lambda: 1 << 30).admit("user", print))
    )
    for _ in range(100):
        bytes_taken += next(blocks)[0].block.end
        assert reader.bytes_read - bytes_taken <= most_mib * MEBIBYTE


def test_a_batch_stays_small_when_its_records_swell(tmp_path):
    (tmp_path / "a.tsv").write_bytes(b"\1\t\n" * 400_000)
    stream = Engine(tmp_path).open(cursors=True).stream
    sizes = [len(getattr(event, "data", b"")) for event in stream]
    assert sum(sizes) > 20 * MEBIBYTE
    assert max(sizes) < 4 * MEBIBYTE


def descriptors_under(folder):
    targets = (link.resolve() for link in Path("/proc/self/fd").iterdir())
    return sum(target.is_relative_to(folder) for target in targets)


def test_followers_share_one_descriptor_and_leave_none(tmp_path):
    for number in range(30):
        (tmp_path / f"{number}.tsv").write_text(f"n\t{number}\n")
    engine = Engine(tmp_path, {"live": True})
    readings = [engine.open(follow=True, cursor="now") for _ in range(20)]
    for reading in readings:
        reading.run_until(lambda reading=reading: reading.stream.is_on_tail)
    assert descriptors_under(tmp_path) == 1
    for reading in readings:
        reading.stream.close()
    assert engine.service.open_stream_count() == 0
    wait_until(lambda: descriptors_under(tmp_path) == 0)
