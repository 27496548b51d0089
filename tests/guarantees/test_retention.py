"""Files that go from before a stream's start are no loss to it, whenever they go."""

import gzip
import itertools

import pytest

from tests.guarantees.test_delayed import DATASET, OLD, TRIAL, numbers, row, rows
from tests.server.site import append
from tests.support.engine import Engine

FILES, EACH = 4, 40


def write(folder):
    folder.mkdir()
    for file in range(FILES):
        append(folder / f"{file}.tsv", rows(EACH, OLD, file * EACH, pad="x" * 1000))


@pytest.mark.parametrize(
    ("grant", "query", "expected"),
    [
        (TRIAL, {"follow": True}, [159, 160]),
        (TRIAL, {"follow": True, "cursor": "now"}, [160]),
        (TRIAL, {"last": 1, "cursor": None}, [159]),
        (None, {"every": 3600, "where": "n = 160", "follow": True}, [160]),
        (None, {"every": 3600, "where": "n = 159", "latest": True}, None),
        (None, {"last": 30, "cursor": None}, [*range(130, 160)]),
        (None, {"last": 9}, [159]),
    ],
)
def test_retention_at_each_step_of_a_look_back(tmp_path, monkeypatch, grant, query, expected):
    # No record is old enough to end a look back, so each goes through every file.
    settings = DATASET | {"max_lateness": 3000}
    for step in itertools.count():
        write(folder := tmp_path / str(step))
        engine, calls = Engine(folder, settings), itertools.count()
        cursor = engine.read(limit=FILES * EACH - 1).cursor

        def then_retention(call, folder=folder, calls=calls, step=step):
            def wrapped(*arguments, **options):
                result = call(*arguments, **options)
                if next(calls) == step:
                    for file in range(FILES - 1):
                        (folder / f"{file}.tsv").unlink()
                return result

            return wrapped

        for name in "before", "open":
            monkeypatch.setattr(engine.source, name, then_retention(getattr(engine.source, name)))
        reading = engine.open(grant, **{"cursor": cursor} | query)
        reading.run_until(lambda reading=reading: reading.stream.is_on_tail)
        if query.get("follow") and not reading.is_over:
            append(folder / f"{FILES - 1}.tsv", [row(160, OLD, k="new")])
            reading.run_until(lambda reply=reading.reply: 160 in numbers(reply.records))
        reading.stream.close()
        assert (reading.reply.error, reading.reply.warnings) == (None, []), step
        assert expected in (None, numbers(reading.reply.records))
        if (folder / "0.tsv").exists():
            break
    assert step > 1


@pytest.mark.parametrize("query", [{}, {"last": 1}, {"every": 60}, {"latest": True}])
@pytest.mark.parametrize("grant", [None, TRIAL])
def test_a_cursor_that_has_gone_is_still_a_loss(tmp_path, grant, query):
    write(folder := tmp_path / "feed")
    engine = Engine(folder, DATASET)
    cursor = engine.read(limit=1).cursor
    (folder / "0.tsv").unlink()
    assert engine.refusal(grant, cursor=cursor, **query).code == "data_gone"


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("rounds", [[[1, 2]], [[1], [2]], [[2], [1]]])
def test_a_loss_after_a_kept_archive_offers_the_next_file(tmp_path, rounds, is_compressed):
    write(folder := tmp_path / "feed")
    for path in [folder / "1.tsv", folder / "2.tsv"] if is_compressed else ():
        path.write_bytes(gzip.compress(path.read_bytes()))
    engine = Engine(folder, {"live": True})
    cursor = engine.read(limit=EACH + 1).cursor
    for files in rounds:
        for file in files:
            (folder / f"{file}.tsv").unlink()
        engine.read(limit=1)
    gone = engine.refusal(cursor=cursor)
    assert gone.code == "data_gone" and "goes on after the loss in 3.tsv" in gone.detail
    assert "starts in 0.tsv" in gone.detail
    assert numbers(engine.records(cursor=gone.detail.split()[-1])) == [*range(120, 160)]


def test_a_look_back_whose_cursor_goes_reads_nothing_past_it(tmp_path, monkeypatch):
    write(folder := tmp_path / "feed")
    engine = Engine(folder, DATASET)
    cursor, before = engine.read(limit=1).cursor, engine.source.before
    append(folder / f"{FILES - 1}.tsv", [row(160, OLD, k="new")])

    def before_retention(*arguments):
        start = before(*arguments)
        (folder / "0.tsv").unlink(missing_ok=True)
        return start

    monkeypatch.setattr(engine.source, "before", before_retention)
    reply = engine.open(cursor=cursor, every=3600).run_until()
    assert reply.error or 160 in numbers(reply.records)


@pytest.mark.parametrize("grant", [None, TRIAL])
def test_latest_sends_nothing_stale_from_a_first_file_that_goes(tmp_path, grant):
    (folder := tmp_path / "feed").mkdir()
    for file in range(2):
        append(folder / f"{file}.tsv", [row(file, OLD, k="same")])
    reading = Engine(folder, DATASET).open(grant, latest=True)
    (folder / "0.tsv").unlink()
    reply = reading.run_until()
    assert numbers(reply.records) == ([] if reply.error else [1])
