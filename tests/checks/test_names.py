import gzip
import signal

import pytest

from streamapi.checks.names import missed_rotations, misspelt_fields, unmatched_paths
from streamapi.config import make_config
from streamapi.engine.service import Service
from tests.support.server import wait_until

LINE = "id\t1\treg\tN1\thexid\tA1\tposition\t1 2\tlatitude\t1\n"


def warnings_of(folder, hide=(), grant=None, **settings):
    dataset = {"kind": "feed", "path": "*.tsv*", "live": True, "extract": {"lat": "position:0"}}
    users = {"anonymous": {"grants": {"d": grant or {"hide": [*hide]}}}}
    config = make_config({"datasets": {"d": dataset | settings}, "users": users}, folder)
    catalogs = Service(config).catalogs()
    paths = [*unmatched_paths(catalogs), *missed_rotations(config, catalogs)]
    return [*paths, *misspelt_fields(config, [*config.each_grant()], catalogs)]


@pytest.mark.parametrize(
    ("hide", "meant"),
    [
        (["Reg"], ["reg"]),
        (["regs", "hex_id"], ["reg", "hexid"]),
        (["reg", "lat"], []),
        (["Reg", "reg"], []),
        (["owner"], []),
        (["reg,hexid"], []),
        (["reg, hex_id"], ["hexid"]),
    ],
)
def test_a_name_is_suspect_where_it_is_absent_and_a_near_one_goes_out(tmp_path, hide, meant):
    (tmp_path / "a.tsv").write_text(LINE)
    assert [warning.split("'")[-2] for warning in warnings_of(tmp_path, hide)] == meant


@pytest.mark.parametrize(
    ("settings", "places"),
    [
        ({"time": "clock", "key": "idd"}, ["datasets.d.time", "datasets.d.key"]),
        ({"where": "hex_id != A2", "topic": "{Reg}"}, ["datasets.d.topic", "datasets.d.where"]),
        ({"grant": {"where": "Reg = N1"}}, ["users.anonymous.grants.d.where"]),
        ({"key": "id", "where": "lat > 0 or has(owner)", "types": {"ids": "integer"}}, []),
        ({"path": ["*.tsv", "archve/*.gz"]}, ["datasets.d.path"]),
    ],
)
def test_a_setting_that_would_silently_give_nothing_is_suspect(tmp_path, settings, places):
    (tmp_path / "a.tsv").write_text(LINE)
    assert [warning.split(":")[0] for warning in warnings_of(tmp_path, **settings)] == places


@pytest.mark.parametrize(
    ("neighbour", "settings", "is_missed"),
    [
        ("a.tsv.1", {"path": "*.tsv"}, True),
        ("a.tsv-20260131.gz", {"path": "./a.tsv"}, True),
        ("a.tsv.1", {"path": "./*.tsv*"}, False),
        ("a.tsv.1", {"path": "../*/a.tsv*"}, False),
        ("a.tsv.1", {"path": "*.tsv", "live": False}, False),
        ("b.tsv.1", {"path": "*.tsv"}, False),
    ],
)
def test_a_live_path_that_misses_rotated_files(tmp_path, neighbour, settings, is_missed):
    (folder := tmp_path / "feed").mkdir()
    (folder / "a.tsv").write_text(LINE)
    (folder / neighbour).touch()
    warnings = warnings_of(folder, **settings)
    assert [f"{neighbour} looks like a rotation" in each for each in warnings] == [True] * is_missed


def test_the_sample_gets_past_files_that_are_empty_or_broken(tmp_path):
    (tmp_path / "c.tsv").touch()
    assert warnings_of(tmp_path, ["Reg"], time="t") == []
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(LINE.encode("utf-16")))
    (tmp_path / "b.tsv.gz").write_bytes(b"\x1f\x8bbroken")
    assert len(warnings_of(tmp_path, ["Reg"])) == 1


@pytest.mark.parametrize("fields", ["owner;reg", "reg hexid", "reg|id"])
def test_several_names_in_one_text(tmp_path, fields):
    (tmp_path / "a.tsv").write_text(LINE)
    [warning] = warnings_of(tmp_path, grant={"fields": fields})
    assert warning.endswith("it is read as one name, so give several as a list")


def test_the_sample_is_bounded(tmp_path):
    (tmp_path / "a.tsv").write_text("id\t1\n" * 100_000 + LINE)
    assert warnings_of(tmp_path, ["Reg"]) == []


def test_a_server_warns_at_start_and_on_reload(serve, tmp_path):
    (tmp_path / "a.tsv").write_text(LINE)
    config = '[datasets.d]\nkind = "feed"\npath = "a.tsv"\n[users.anonymous.grants.d]\nhide = "Reg"'
    server = serve(config)
    warning = "grants.d.hide: 'Reg' hides nothing in the records sampled; did you mean 'reg'?"
    assert warning in server.log.read_text()
    (tmp_path / "config0.toml").write_text(config.replace("Reg", "hex_id"))
    server.process.send_signal(signal.SIGHUP)
    assert wait_until(lambda: "did you mean 'hexid'?" in server.log.read_text())


@pytest.mark.parametrize(
    ("hide", "ending"),
    [
        (["pin"], "did you mean 'account.credentials.pin'?"),
        (["raw.password"], "'raw' is read as one value, not as JSON with members"),
    ],
)
def test_a_member_that_its_name_does_not_reach(tmp_path, hide, ending):
    line = r'{"account":{"credentials":{"pin":1}},"raw":"{\"password\":2}"}'
    (tmp_path / "a.jsonl").write_text(f"{line}\n")
    [warning] = warnings_of(tmp_path, hide, kind="jsonl", path="a.jsonl", extract={})
    assert warning.endswith(ending)
