import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from streamapi.cli.demo import EXAMPLES

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


@contextmanager
def running_demo(folder):
    """Yields the process and the commands that it printed."""
    with subprocess.Popen(
        [Path(sys.executable).with_name("streamapi"), "demo", "--port", "0"],
        env={**os.environ, "TMPDIR": str(folder), "XDG_CACHE_HOME": str(folder / "cache")},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            printed, commands = "", []
            while len(commands) < len(EXAMPLES):
                line = process.stdout.readline()
                assert line, f"the demo ended after printing {printed!r}"
                printed += line
                commands = re.findall(r"^curl (?:.*\\\n)+.*[^\\]\n", printed, re.MULTILINE)
            assert re.search(r"explorer at http://127.0.0.1:\d+/ .*\n +premium +\w{32}\n", printed)
            yield process, [command.rstrip() for command in commands]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo")) as (_, commands):
        yield commands


def paste(command):
    output = subprocess.run(command, shell=True, check=True, capture_output=True).stdout
    lines = [json.loads(line) for line in output.splitlines()]
    assert lines[-1].get("_stream") == "end", lines[-1]
    return [line for line in lines if "_stream" not in line]


def test_the_two_users_get_different_views(commands):
    premium, basic = paste(commands[0]), paste(commands[1])
    assert {record["pedigree"] for record in basic} == {"public"}
    assert {record["pedigree"] for record in premium} > {"public"}
    assert all(record["alt"] > 30000 for record in premium + basic)


def test_the_history_holds_departures_and_arrivals(commands):
    assert {record["type"] for record in paste(commands[2])} == {"departure", "arrival"}


def test_the_region_holds_variants_of_two_samples(commands):
    assert {len(record["calls"]["GT"]) for record in paste(commands[3])} == {2}


def test_each_flight_has_one_present_position(commands):
    flights = [record["id"] for record in paste(commands[4])]
    assert len(flights) == len(set(flights)) > 100


def test_the_trial_user_is_a_quarter_of_an_hour_behind(commands):
    began = time.time()
    times = [int(record["_c"]) for record in paste(commands[5])]
    assert len(times) == 5
    assert all(began - 910 < moment <= time.time() - 900 for moment in times)


def test_a_follower_gets_new_records(commands):
    began = int(time.time())
    [record] = paste(commands[6] + " --data-urlencode limit=1")
    assert record["ident"].startswith("UAL")
    assert int(record["_c"]) >= began - 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_stopping_removes_the_folder(tmp_path, number):
    with running_demo(tmp_path) as (process, _):
        [folder] = tmp_path.glob("streamapi-demo-*")
        process.send_signal(number)
        process.wait()
    assert not folder.exists()
