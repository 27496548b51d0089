"""Files that real programs rotate, under a follower and a stored cursor."""

import logging
import logging.handlers
import subprocess

import pytest

from tests.support.engine import Engine
from tests.support.needs import needs_program

ROUNDS = 12  # so that counts reach two digits


def assert_whole_and_in_order(folder, write, rotate):
    dataset = {"live": True, "path": "**/a*.tsv*"}
    engine = Engine(folder, dataset)
    write("n\t0")
    follower, cursor = engine.open(follow=True), engine.read().cursor
    for number in range(1, ROUNDS):
        rotate(number)
        write(f"n\t{number}")
        engine.catch_up(follower)
    expected = [{"n": str(number)} for number in range(ROUNDS)]
    assert (follower.reply.records, follower.reply.warnings) == (expected, [])
    for each in (engine, Engine(folder, dataset)):
        assert each.records() == expected
        assert each.records(cursor=cursor) == expected[1:]


@needs_program("logrotate")
@pytest.mark.parametrize(
    "directives",
    [
        "create",
        "compress; delaycompress",
        "compress; start 0",
        "extension .tsv; compress",
        "olddir old; createolddir",
        "dateext; dateformat -202601DAY; compress",
        "dateext; dateformat -2026-01-DAY; extension .tsv",
    ],
)
def test_logrotate(tmp_path, directives):
    def rotate(number):
        lines = directives.replace("DAY", f"{number:02}").replace("; ", "\n")
        (config := tmp_path / "rotation.conf").write_text(
            f"{tmp_path}/a.tsv {{\nrotate 99\n{lines}\n}}\n"
        )
        config.chmod(0o600)
        subprocess.run(["logrotate", "--force", "--state", tmp_path / "state", config], check=True)

    assert_whole_and_in_order(
        tmp_path, lambda line: (tmp_path / "a.tsv").write_text(line + "\n"), rotate
    )


@pytest.mark.parametrize("when", [None, "S", "H", "D"])
def test_the_logging_module(tmp_path, when):
    if when:
        handler = logging.handlers.TimedRotatingFileHandler(tmp_path / "a.tsv", when, utc=True)
        handler.shouldRollover = lambda record: False
    else:
        handler = logging.handlers.RotatingFileHandler(tmp_path / "a.tsv", backupCount=99)

    def rotate(number):
        if when:
            handler.rolloverAt = 1_767_225_600 + (number - 5) * handler.interval  # over New Year
        handler.doRollover()

    assert_whole_and_in_order(
        tmp_path, lambda line: handler.emit(logging.makeLogRecord({"msg": line})), rotate
    )
    handler.close()
