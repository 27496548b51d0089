"""Files that are rotated, truncated, replaced or added while somebody reads."""

import gzip
import os

import pytest

from tests.support.engine import Engine

LIVE = {"live": True}


def numbered(numbers):
    return b"".join(b"n\t%04d\n" % number for number in numbers)


def numbers_in(reply):
    return [int(record["n"]) for record in reply.records]


def truncate(path):
    path.write_bytes(b"")


def shorten(path):
    path.write_bytes(numbered(range(3)))


def rewrite(path):
    path.write_bytes(numbered(range(5000, 7000)))


def rewrite_all_but_the_start(path):
    path.write_bytes(numbered([*range(200), *range(5000, 7000)]))


def replace(path):
    path.unlink()
    rewrite(path)


def replace_with_one_that_starts_alike(path):
    path.unlink()
    rewrite_all_but_the_start(path)


def rename_out_of_the_glob(path):
    path.rename(path.with_name("old"))
    rewrite(path)


IN_PLACE = [truncate, shorten, rewrite, rewrite_all_but_the_start]
BY_NAME = [replace, replace_with_one_that_starts_alike, rename_out_of_the_glob]


@pytest.mark.parametrize("change", IN_PLACE + BY_NAME)
def test_a_follower_gets_an_error_and_never_other_records(tmp_path, change):
    (path := tmp_path / "a.tsv").write_bytes(numbered(range(1000)))
    reading = Engine(tmp_path, LIVE).open(follow=True)
    reading.run_until(lambda: reading.stream.is_on_tail)
    change(path)
    reply = reading.run_until()
    assert numbers_in(reply) == list(range(1000))
    assert (reply.error.code, reply.error.retry) == ("data_changed", False)
    assert "a.tsv" in reply.error.detail


@pytest.mark.parametrize("change", IN_PLACE)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_replay_gets_an_error_and_never_other_records(tmp_path, change, pack):
    (path := tmp_path / "a.tsv").write_bytes(pack(numbered(range(1000))))
    reading = Engine(tmp_path, block_bytes=70).open()
    reading.run_until(lambda: len(reading.reply.records) > 300)
    change(path)
    reply = reading.run_until()
    assert numbers_in(reply) == list(range(len(reply.records)))
    assert reply.error or len(reply.records) == 1000


@pytest.mark.parametrize(("change", "status"), [(shorten, 409), (truncate, 410), (replace, 410)])
def test_a_cursor_into_changed_data_is_refused(tmp_path, change, status):
    (path := tmp_path / "a.tsv").write_bytes(numbered(range(1000)))
    engine = Engine(tmp_path, LIVE)
    cursor = engine.read(limit=500).cursor
    change(path)
    assert engine.refusal(cursor=cursor).status == status


def test_a_renamed_file_is_read_until_its_writer_moves_on(tmp_path):
    engine = Engine(tmp_path, LIVE)
    reading = engine.open(follow=True)
    with (tmp_path / "a.tsv").open("wb", buffering=0) as old:
        old.write(numbered([0]))
        engine.catch_up(reading)
        (tmp_path / "a.tsv").rename(tmp_path / "a.tsv.1")
        (tmp_path / "a.tsv").touch()
        for number in (1, 2):
            old.write(numbered([number]))
            engine.catch_up(reading)
        old.write(numbered([3]))
    (tmp_path / "a.tsv").write_bytes(numbered([4]))
    assert numbers_in(engine.catch_up(reading)) == [0, 1, 2, 3, 4]


def test_a_replay_goes_on_while_its_files_are_compressed(tmp_path):
    paths = [tmp_path / f"{part}.tsv" for part in range(3)]
    for part, path in enumerate(paths):
        path.write_bytes(numbered(range(100 * part, 100 * part + 100)))
    reading = Engine(tmp_path, block_bytes=70).open()
    reading.step()
    for path in paths:
        path.with_suffix(".tsv.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert numbers_in(reading.run_until()) == list(range(300))
    assert reading.reply.error is None


def test_a_file_that_turns_up_behind_a_follower_gives_one_warning(tmp_path):
    (tmp_path / "2.tsv").write_bytes(numbered([2]))
    engine = Engine(tmp_path, LIVE)
    reading = engine.open(follow=True)
    reading.run_until(lambda: reading.stream.is_on_tail)
    (tmp_path / "1.tsv").write_bytes(numbered([1]))
    reading.run_until(lambda: reading.reply.warnings)
    newcomer = engine.open(follow=True)
    newcomer.run_until(lambda: newcomer.stream.is_on_tail)
    (tmp_path / "3.tsv").write_bytes(numbered([3]))
    assert numbers_in(engine.catch_up(reading)) == [2, 3]
    [(code, detail)] = reading.reply.warnings
    assert code == "late_file" and "1.tsv" in detail
    assert (numbers_in(engine.catch_up(newcomer)), newcomer.reply.warnings) == ([1, 2, 3], [])


def test_a_late_file_aborts_a_stream_that_cannot_carry_the_warning(tmp_path):
    (tmp_path / "2.tsv").write_bytes(numbered([2]))
    reading = Engine(tmp_path, LIVE).open(follow=True, control=False)
    reading.run_until(lambda: reading.stream.is_on_tail)
    (tmp_path / "1.tsv").write_bytes(numbered([1]))
    error = reading.run_until().error
    assert error.code == "data_changed" and "1.tsv" in error.detail


def test_a_file_removed_ahead_of_a_replay_is_not_passed_over_in_silence(tmp_path):
    for part in range(3):
        (tmp_path / f"{part}.tsv").write_bytes(numbered(range(100 * part, 100 * part + 100)))
    reading = Engine(tmp_path, block_bytes=70).open()
    reading.step()
    (tmp_path / "1.tsv").unlink()
    reply = reading.run_until()
    assert numbers_in(reply) == list(range(100))
    assert reply.error.code == "data_changed" and "1.tsv" in reply.error.detail


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("name", ["1.tsv", "1.tsv.gz", "1.tsv.1"])
def test_the_end_of_a_longer_copy_is_not_passed_over_in_silence(tmp_path, name, follow):
    """This is how rsync brings a mirror up to date."""
    (path := tmp_path / "1.tsv").write_bytes(numbered(range(1000)))
    os.utime(path, (0, 0))
    engine = Engine(tmp_path, LIVE, block_bytes=70)
    reading = engine.open(follow=follow)
    reading.step()
    path.unlink()
    pack = gzip.compress if name.endswith(".gz") else bytes
    (tmp_path / name).write_bytes(pack(numbered(range(1100))))
    (tmp_path / "2.tsv").write_bytes(numbered([1100]))
    reply = engine.catch_up(reading)
    assert numbers_in(reply) == list(range(1000))
    assert reply.error.code == "data_changed"
    assert numbers_in(engine.read(cursor=reply.cursor)) == list(range(1000, 1101))
