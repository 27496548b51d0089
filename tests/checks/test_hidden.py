import gzip
import signal

import pytest

from streamapi.checks.hidden import misspelt_hides
from streamapi.config import make_config
from tests.support.server import wait_until

LINE = "id\t1\treg\tN1\thexid\tA1\tposition\t1 2\tlatitude\t1\n"


def warnings_of(folder, hide):
    dataset = {"kind": "feed", "path": "*.tsv*", "live": True, "extract": {"lat": "position:0"}}
    users = {"anonymous": {"grants": {"d": {"hide": hide}}}}
    config = make_config({"datasets": {"d": dataset}, "users": users}, folder)
    return list(misspelt_hides(config, list(config.each_grant())))


@pytest.mark.parametrize(
    ("hide", "meant"),
    [
        (["Reg"], ["reg"]),
        (["reg ", "hex_id"], ["reg", "hexid"]),
        (["reg,hexid"], ["hexid"]),
        (["reg", "lat"], []),
        (["Reg", "reg"], []),
        (["owner"], []),
    ],
)
def test_a_name_is_suspect_where_it_is_absent_and_a_near_one_goes_out(tmp_path, hide, meant):
    (tmp_path / "a.tsv").write_text(LINE)
    assert [warning.split("'")[-2] for warning in warnings_of(tmp_path, hide)] == meant


def test_the_sample_gets_past_files_that_are_empty_or_broken(tmp_path):
    assert warnings_of(tmp_path, ["Reg"]) == []
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(LINE.encode("utf-16")))
    (tmp_path / "b.tsv.gz").write_bytes(b"\x1f\x8bbroken")
    (tmp_path / "c.tsv").touch()
    assert len(warnings_of(tmp_path, ["Reg"])) == 1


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
