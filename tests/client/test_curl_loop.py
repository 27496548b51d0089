"""The shell script in the manual, run as printed."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.client.feeds import CONFIG, RECORDS, append, budgets
from tests.client.scripted import Scripted, with_samples
from tests.support.proxy import CuttingProxy

PAGE = Path(__file__).parents[2] / "docs" / "receiving.md"
pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def run_script(url, folder):
    script = re.search(r"## With curl.*?```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    script = "sleep() { :; }\n" + script.replace("http://127.0.0.1:8080", url)
    return subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True)


def test_the_script_resumes_exactly_and_stops_on_a_refusal(serve, tmp_path):
    append(tmp_path, RECORDS)
    server = serve(CONFIG.replace("datasets.feed", "datasets.flights"))
    with CuttingProxy(server.url, budgets(2, 400_000)) as proxy:
        result = run_script(proxy.url, tmp_path)
    assert result.returncode == 0, result.stderr
    saved = (tmp_path / "positions.ndjson").read_bytes().splitlines()
    assert list(map(json.loads, saved)) == [r for r in RECORDS if r["type"] == "position"]
    assert proxy.cuts > 3

    refused = run_script(server.url + "/elsewhere", tmp_path)
    assert (refused.returncode, refused.stderr.count('"code":"not_found"')) == (1, 1)


def test_the_script_stops_when_the_samples_change(tmp_path):
    with Scripted(with_samples("AB", 1), with_samples("AB", 2), with_samples("BC", 3)) as server:
        result = run_script(server.url, tmp_path)
    assert (result.returncode, result.stderr) == (1, "terms_changed\n")
    assert (tmp_path / "positions.ndjson").read_text() == '{"n":1}\n{"n":2}\n'
