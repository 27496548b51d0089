"""A batch is whole or absent, wherever its publisher dies and whatever others do meanwhile."""

import contextlib
import errno
import gzip
import itertools
import os
import resource
import shutil
import threading
import time
import warnings
from types import SimpleNamespace

import pytest

import streamapi
from streamapi.config import DatasetSettings, Limits
from streamapi.errors import StreamError
from streamapi.sources import make_source, storage
from streamapi.sources.appender import Appender, Receipt, folder, ledger, names, recovery, writer
from streamapi.sources.base import Hints
from streamapi.sources.cursor import BEGINNING
from streamapi.sources.files import committed
from streamapi.sources.files.handle import Handle
from streamapi.sources.files.journal import JOURNAL_NAME, digest_of
from streamapi.sources.storage import DISK


def lines(letters):
    return "".join(f"n\t{letter}\n" for letter in letters).encode()


class Killed(BaseException):
    pass


class Feed:
    """Each record is one character. Digits are published, and letters are another writer's."""

    def __init__(self, path, pattern="a.tsv*", **settings):
        path.mkdir(exist_ok=True)
        self.path, self.pattern, self.live = path, pattern, path / "a.tsv"
        self.settings = DatasetSettings(kind="feed", path=pattern, live=True, **settings)
        self.restart()

    def restart(self):
        self.appender = Appender(self.settings, self.path, Limits())

    def publish(self, letters):
        digest = digest_of(lines(letters))
        return self.appender.append(lines(letters), Receipt(digest, digest))

    def append(self, text):
        with self.live.open("ab") as out:
            out.write(text)

    def read(self):
        """Returns the records, and how many lines were warned of."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            records = list(streamapi.read(self.path / self.pattern, "feed", live=True))
        assert all(list(record) == ["n"] and len(record["n"]) == 1 for record in records), records
        return "".join(record["n"] for record in records), len(caught)

    def read_without_journal(self):
        bare = Feed(self.path.with_name(f"{self.path.name}-bare"), self.pattern)
        for path in self.path.glob(self.pattern):
            shutil.copy(path, bare.path)
        return bare.read()

    @contextlib.contextmanager
    def writing(self, instead):
        """Calls `instead(write, payload)` for the next write to the feed."""
        write = os.write
        with pytest.MonkeyPatch.context() as patch:

            def once(descriptor, payload):
                if not os.path.sameopenfile(descriptor, watched.fileno()):
                    return write(descriptor, payload)
                patch.undo()
                return instead(lambda part: write(descriptor, part), payload)

            with self.live.open("rb") as watched:
                patch.setattr(os, "write", once)
                yield

    def kill_publisher(self, letters, missing, before=lambda: None):
        """It dies with `missing` bytes of its write to go."""

        def die(write, payload):
            before()
            write(payload[: max(0, len(payload) - missing)])
            raise Killed

        with self.writing(die), pytest.raises(Killed):
            self.publish(letters)
        self.restart()

    def rename(self):
        self.live.rename(self.path / "a.tsv.1")
        self.live.touch()

    def gzip(self):
        self.rename()
        rotated = self.path / "a.tsv.1"
        (self.path / "a.tsv.1.gz").write_bytes(gzip.compress(rotated.read_bytes()))
        rotated.unlink()

    def copytruncate(self):
        shutil.copy(self.live, self.path / "a.tsv.1")
        os.truncate(self.live, 0)

    def stay(self):
        pass


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(folder, "ROTATION_SECONDS", 0)
    monkeypatch.setattr(recovery, "ROTATION_SECONDS", 0)
    monkeypatch.setattr(writer, "_COURTESY_SECONDS", 0)
    for sync in ("fsync", "fdatasync"):
        monkeypatch.setattr(os, sync, lambda descriptor: None)


def started_feed(path, is_shared=True):
    feed = Feed(path)
    feed.publish("1")
    if is_shared:
        feed.append(lines("a"))
    return feed


ROTATIONS = [Feed.stay, Feed.rename, Feed.gzip, Feed.copytruncate]
BATCH_BYTES, LEAD_BYTES = len(lines("234")), 34


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("appended", ["", "bcd"])
def test_a_kill_at_every_byte(tmp_path, rotate, is_shared, appended):
    in_lead = [BATCH_BYTES + 1, BATCH_BYTES + LEAD_BYTES - 1, BATCH_BYTES + LEAD_BYTES]
    for missing in [*range(BATCH_BYTES + 1), *(in_lead if is_shared else [])]:
        feed = started_feed(tmp_path / str(missing), is_shared)
        feed.kill_publisher("234", missing)
        feed.append(lines(appended))
        rotate(feed)
        later = "" if rotate is Feed.stay else "xyzuvw"
        feed.append(lines(later))

        # Only the line right after a tear can be mistaken for part of it.
        is_suspect = bool(appended) and missing not in (0, BATCH_BYTES + LEAD_BYTES)
        expected = "1" + "a" * is_shared + "234" * (not missing) + appended[is_suspect:] + later
        assert feed.read() == (expected, is_suspect), missing
        assert feed.publish("1") is True  # This recovers, and writes no batch.
        assert feed.read() == (expected, is_suspect), missing
        assert feed.publish("234") is (not missing)
        assert feed.publish("1") is True
        expected += "234" * bool(missing)
        assert feed.read() == (expected, is_suspect), missing

        stored = [path.read_bytes() for path in feed.path.glob("a.tsv*")]
        stored = [gzip.decompress(each) if each[:1] == b"\x1f" else each for each in stored]
        assert all(any(lines(run) in each for each in stored) for run in (appended, later))
        wrote_a_line = missing <= BATCH_BYTES - (0 if is_shared else len(lines("2")))
        if rotate is not Feed.gzip and (wrote_a_line or not appended):
            assert feed.read_without_journal() == (expected, is_suspect), missing


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_lines_that_land_just_before_a_torn_batch_are_served(tmp_path, rotate):
    feed = started_feed(tmp_path)
    feed.kill_publisher("234", 2, before=lambda: feed.append(lines("2bc")))
    rotate(feed)
    assert feed.read() == ("1a2bc", 0)
    feed.publish("234")
    assert feed.read() == ("1a2bc234", 0)


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_a_torn_batch_that_opens_a_file_does_not_identify_it(tmp_path, rotate):
    feed = Feed(tmp_path)
    feed.live.touch()
    feed.kill_publisher("234", 2)
    feed.append(lines("bc"))
    rotate(feed)
    source = make_source(feed.settings, tmp_path, Limits())
    end = source.end()
    feed.publish("5")
    assert source.open(end, Hints()).start == end != BEGINNING
    assert feed.read() == ("c5", 1)


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_a_whole_batch_that_opens_a_file_is_not_repeated(tmp_path, rotate):
    feed = Feed(tmp_path)
    feed.live.touch()
    feed.kill_publisher("234", 0)
    rotate(feed)
    assert feed.publish("234") is True
    assert feed.read() == ("234", 0)


@pytest.mark.parametrize("roll_bytes", [1, 1000])
@pytest.mark.parametrize("is_recovering", [False, True])
def test_a_kill_at_every_step(tmp_path, roll_bytes, is_recovering):
    """Recovery is killed too, with a batch of several pages to blank."""
    batch = "234" * (1000 if is_recovering else 1)
    steps = [(os, name) for name in ("fsync", "fdatasync", "link", "unlink", "pwrite", "write")]
    for fatal in itertools.count():
        feed = Feed(tmp_path / str(fatal), "a*.tsv")
        feed.live.write_bytes(lines("1"))
        if is_recovering:
            feed.kill_publisher(batch, 2)
        feed = Feed(feed.path, feed.pattern, roll_bytes=roll_bytes)
        calls = itertools.count()

        def mortal(function, calls=calls, fatal=fatal):
            def call(*arguments, **options):
                if next(calls) >= fatal:
                    raise Killed
                return function(*arguments, **options)

            return call

        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
            for owner, name in [*steps, (ledger.Ledger, "_note")]:
                patch.setattr(owner, name, mortal(getattr(owner, name)))
            feed.publish(batch)
            break
        feed.restart()
        before, _ = feed.read()
        assert before in ("1", "1" + batch), fatal
        assert feed.publish(batch) is (before != "1"), fatal
        assert feed.read()[0] == "1" + batch, fatal
    assert fatal > 5


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("is_journal_full", [False, True])
def test_a_failed_write_is_undone_at_once(tmp_path, monkeypatch, is_shared, is_journal_full):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    for missing in range(1, BATCH_BYTES):
        feed = started_feed(tmp_path / str(missing), is_shared)

        def fall_short(write, payload, feed=feed, missing=missing):
            written = write(payload[:-missing])
            feed.append(lines("bc"))
            if is_journal_full:
                patch.setattr(ledger.Ledger, "_note", refuse)
                patch.setattr(recovery, "replace_durably", refuse)
            return written

        with (
            monkeypatch.context() as patch,
            feed.writing(fall_short),
            pytest.raises(streamapi.StreamError) as refusal,
        ):
            feed.publish("234")
        assert refusal.value.code == "unavailable"
        expected = "1" + "a" * is_shared + "bc"
        assert feed.read() == feed.read_without_journal() == (expected, 0), missing
        assert feed.publish("234") is False
        assert feed.read() == (expected + "234", 0), missing


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("is_before", [False, True])
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_rotation_around_the_write_loses_and_repeats_nothing(
    tmp_path, rotate, is_before, is_shared
):
    feed = started_feed(tmp_path / "feed", is_shared)

    def race(write, payload):
        steps = [lambda: rotate(feed), lambda: write(payload)]
        for step in steps if is_before else reversed(steps):
            step()
        return len(payload)

    with feed.writing(race):
        assert feed.publish("234") is False
    assert feed.publish("234") is True
    assert feed.read() == ("1" + "a" * is_shared + "234", 0)


def replace_sleep(patch, module, sleep):
    """Only in this module, since threads that earlier tests have left also sleep."""
    patch.setattr(module, "time", SimpleNamespace(**vars(time) | {"sleep": sleep}))


@pytest.mark.parametrize(
    ("copy", "finish"),
    [("a.tsv.1", lambda live: os.truncate(live, 0)), ("a.tsv.1.gz", os.unlink)],
    ids=["copytruncate", "gzip"],
)
def test_a_batch_that_a_copy_under_way_has_missed_is_written_again(
    tmp_path, monkeypatch, copy, finish
):
    monkeypatch.setattr(folder, "ROTATION_SECONDS", 60)
    feed = started_feed(tmp_path)
    text = feed.live.read_bytes()
    (tmp_path / copy).write_bytes(gzip.compress(text) if copy.endswith("gz") else text)
    waits = []
    with monkeypatch.context() as patch:
        replace_sleep(patch, recovery, lambda _: waits.append(finish(feed.live)))
        feed.publish("234")
    assert (len(waits), feed.read()) == (1, ("1a234", 0))


def test_a_batch_is_not_left_in_a_file_that_has_gone_from_the_path(tmp_path):
    feed = Feed(tmp_path, "a.tsv")
    feed.publish("1")
    with feed.writing(lambda write, payload: feed.rename() or write(payload)):
        feed.publish("23")
    assert feed.read() == ("23", 0)
    assert Feed(tmp_path).read() == ("123", 0)


def test_a_reader_of_a_deleted_file_is_not_given_its_torn_batch(tmp_path):
    feed = started_feed(tmp_path)
    handle = Handle(feed.live)
    size = handle.size()
    feed.kill_publisher("234", 2)
    feed.live.unlink()
    assert feed.publish("234") is False
    assert (handle.size(), feed.read()) == (size, ("234", 0))


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_batch_that_lands_inside_another_writers_line_is_taken_back(tmp_path, is_shared):
    feed = started_feed(tmp_path / "feed", is_shared)

    def interleave(write, payload):
        feed.append(b"n\tb")
        written = write(payload)
        feed.append(b"secret\tc\n")
        return written

    with feed.writing(interleave):
        feed.publish("234")
    assert feed.read() == feed.read_without_journal() == ("1" + "a" * is_shared + "234", 2)


def test_readers_see_a_batch_only_with_its_outcome_and_wait_for_it_to_leave(tmp_path, monkeypatch):
    feed = started_feed(tmp_path)
    handle = Handle(feed.live)
    before, sizes = handle.size(), []
    is_waiting = threading.Event()
    leaver = threading.Thread(target=lambda: sizes.append(handle.size(is_final=True)))
    monkeypatch.setattr(committed, "PATIENCE_SECONDS", 60)
    replace_sleep(monkeypatch, committed, lambda _: is_waiting.set())

    def look(write, payload):
        written = write(payload)
        sizes.append(handle.size())
        leaver.start()
        assert is_waiting.wait(60)
        return written

    with feed.writing(look):
        feed.publish("234")
    leaver.join()
    assert sizes == [before, feed.live.stat().st_size]


def test_a_feed_with_one_writer_holds_only_its_records(tmp_path):
    feed = Feed(tmp_path, "*.tsv", roll_bytes=10)
    for batch in ("1", "23", "45"):
        feed.publish(batch)
    assert [path.read_bytes() for path in sorted(tmp_path.glob("[0-9]*"))] == [
        lines("123"),
        lines("45"),
    ]


def test_a_file_with_another_writer_is_not_left_for_a_new_one(tmp_path):
    feed = Feed(tmp_path, "a*.tsv", roll_bytes=5)
    feed.live.write_bytes(b"")
    feed.publish("1")
    feed.append(lines("a"))
    feed.publish("2")
    feed.append(b"n\t")
    with pytest.raises(streamapi.StreamError, match="half a line"):
        feed.publish("3")
    assert [path.name for path in tmp_path.glob("a*")] == ["a.tsv"]


def test_a_torn_line_is_never_completed(tmp_path):
    (tmp_path / "a.tsv").write_bytes(lines("1") + b"n\t9")
    with pytest.raises(streamapi.StreamError, match="half a line"):
        Feed(tmp_path, "a.tsv").publish("5")
    feed = Feed(tmp_path, "*.tsv")
    feed.publish("5")
    assert feed.read() == ("15", 1)


def test_an_intent_of_version_1_removes_nothing(tmp_path):
    feed = Feed(tmp_path)
    feed.append(lines("1") + lines("234")[:6] + lines("ab") + lines("c"))
    stored = feed.live.read_bytes()
    intent = f'{{"version":1,"file":"a.tsv","begin":4,"end":16,"digest":"{"0" * 32}"}}\n'
    (tmp_path / JOURNAL_NAME).write_text('{"version":1,"edition":"e"}\n' + intent)
    assert feed.read() == ("1c", 3)
    feed.publish("5")
    assert feed.read() == ("1c5", 3)
    assert feed.live.read_bytes().startswith(stored)


def test_the_journal_is_compacted_and_other_processes_notice(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "REMEMBERED_KEYS", 3)
    feeds = [Feed(tmp_path), Feed(tmp_path)]
    for number in range(3, 30):
        assert feeds[number % 2].publish([number]) is False
        for recent in range(max(3, number - 2), number + 1):
            assert feeds[recent % 2 - 1].publish([recent]) is True
        assert (tmp_path / JOURNAL_NAME).read_bytes().count(b"\n") <= 16


def test_a_publish_does_not_list_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(storage.base, "TICK_NS", 0)
    for number in range(300):
        (tmp_path / f"{number:06}.tsv").write_bytes(lines([number]))
    feed = Feed(tmp_path, "*.tsv")
    feed.publish("1")
    feed.publish("2")
    stats, stat = [], os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", None)
        patch.setattr(
            os,
            "stat",
            lambda *given, **options: (
                stats.append(threading.get_ident()) or stat(*given, **options)
            ),
        )
        feed.publish("3")
    assert 0 < stats.count(threading.get_ident()) < 30
    (tmp_path / "000300.tsv").write_bytes(lines("a"))
    feed.publish("4")
    assert (tmp_path / "000300.tsv").read_bytes().endswith(lines("4"))


def test_names_go_on_in_order_after_their_files_are_moved_away(tmp_path):
    feed = Feed(tmp_path, "*.tsv", roll_bytes=1)
    feed.publish("1")
    feed.publish("2")
    for path in tmp_path.glob("*.tsv"):
        path.unlink()
    feed.restart()
    feed.publish("3")
    assert [path.name for path in tmp_path.glob("*.tsv")] == ["000003.tsv"]


@pytest.mark.parametrize(
    ("pattern", "newest", "expected"),
    [
        ("*.tsv*", None, "000001.tsv"),
        ("*.tsv*", "000009.tsv.gz", "000010.tsv"),
        ("*.tsv", "2024-01-31.tsv", "2024-01-31_000001.tsv"),
        ("feed-*.tsv", "feed-a_000001.tsv", "feed-a_000002.tsv"),
        ("a.tsv", None, "a.tsv"),
        ("a.tsv*", "a.tsv", None),
        ("?.tsv", None, None),
    ],
)
def test_the_next_file_fits_the_glob_and_sorts_last(pattern, newest, expected):
    assert names.successor(pattern, newest) == expected


@pytest.mark.parametrize("first", ["a.tsv", "2024-01-31.tsv", "a-20240131.tsv", "999998.tsv"])
def test_the_names_that_publishing_makes_are_read_in_order(tmp_path, first):
    (tmp_path / first).write_bytes(lines("0"))
    feed = Feed(tmp_path, "*.tsv", roll_bytes=1)
    for letter in "123456789ABC":
        feed.publish(letter)
    assert len(list(tmp_path.glob("*.tsv"))) == 13
    assert feed.read() == ("0123456789ABC", 0)


@pytest.mark.parametrize("allowed", range(0, 50, 3))
def test_a_size_limit_during_recovery_leaves_no_part_of_the_batch(tmp_path, allowed):
    feed = started_feed(tmp_path / "feed")
    limit = feed.live.stat().st_size + allowed
    feed.kill_publisher("23456", missing=2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        with pytest.raises(StreamError, match="cannot be written"):
            feed.publish("23456")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert feed.read() == ("1a", 0)
    feed.publish("23456")
    assert feed.read() == ("1a23456", 0)


def test_a_rotation_that_ends_after_a_listing_starts_no_rival_file(tmp_path, monkeypatch):
    feed = Feed(tmp_path / "feed", "a*.tsv*")
    feed.append(lines("a"))
    feed.publish("1")
    feed.append(lines("b"))
    feed.publish("2")
    feed.gzip()
    feed.live.unlink()
    newest = folder.Folder.newest

    def newest_and_then_replaced(self):
        found = newest(self)
        if not feed.live.exists():
            feed.append(lines("c"))
        return found

    monkeypatch.setattr(folder.Folder, "newest", newest_and_then_replaced)
    feed.publish("3")
    assert sorted(path.name for path in feed.path.glob("a*")) == ["a.tsv", "a.tsv.1.gz"]
    assert feed.read() == ("a1b2c3", 0)


def test_an_open_reader_learns_of_a_gap_while_the_next_batch_is_written(tmp_path):
    feed = started_feed(tmp_path / "feed")
    reader, seen = Handle(str(feed.live)), []
    size = reader.size()
    feed.kill_publisher("2", missing=len(writer._new_lead() + lines("2")) - 1)
    feed.append(lines("b"))

    def read_first(write, payload):
        seen.append(reader.read(size, reader.size() - size))
        return write(payload)

    with feed.writing(read_first):
        feed.publish("3")
    assert seen == [b"\x18" + lines("b")]


def stop_the_clock(patch, folder_path, changed_ns):
    """The folder keeps one stamp, as it does through the changes of a single tick."""
    stamp_of, frozen = DISK.stamp, DISK.stamp(str(folder_path))._replace(changed_ns=changed_ns)
    is_folder = os.path.isdir
    patch.setattr(DISK, "stamp", lambda path: frozen if is_folder(path) else stamp_of(path))


def test_a_copy_that_is_renamed_within_a_tick_is_still_found_by_recovery(tmp_path, monkeypatch):
    feed = started_feed(tmp_path)
    feed.kill_publisher("234", 0)
    feed.copytruncate()
    stop_the_clock(monkeypatch, tmp_path, now := time.time_ns() | 1)
    monkeypatch.setattr(time, "time_ns", lambda: now)
    list_names = folder.Folder.names

    def names_before_a_rotation(self):
        listed = list_names(self)
        with contextlib.suppress(FileNotFoundError):
            (tmp_path / "a.tsv.1").rename(tmp_path / "a.tsv.2")
        return listed

    with monkeypatch.context() as patch:
        patch.setattr(folder.Folder, "names", names_before_a_rotation)
        assert feed.publish("234") is True
    assert feed.read() == ("1a234", 0)


def test_a_new_file_is_noticed_where_stamps_count_whole_seconds(tmp_path, monkeypatch):
    feed = Feed(tmp_path, "*.tsv")
    feed.publish("1")
    stop_the_clock(monkeypatch, tmp_path, (time.time_ns() - 10**8) // 10**9 * 10**9)
    feed.publish("2")
    (tmp_path / "later.tsv").write_bytes(lines("a"))
    feed.publish("3")
    assert feed.read() == ("12a3", 0)
