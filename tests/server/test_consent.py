"""A withdrawal on a running server, and the audit line's account of who was released."""

import hashlib
import json

import pytest
from click.testing import CliRunner

from streamapi.cli import main
from streamapi.config import make_config
from streamapi.engine.service import Service
from streamapi.errors import StreamError
from tests.support.genomes import declare, vcf_text
from tests.support.server import user, wait_until

SAMPLES = ["cy", "ann", "bob"]
VCF = vcf_text(
    "1 5 . A C,G . . . GT 0/1 0/1 0/2",
    samples=SAMPLES,
    meta=[declare("FORMAT", "GT", "1", "String")],
)
CONFIG = (
    'server.token_secret = "sixteen characters"\nlists.gone.path = "gone.txt"\n'
    '[datasets.g]\nkind = "vcf"\npath = "a.vcf"\nwithdrawn = "@gone"\ncursor_secret = "s"\n'
    '[datasets.other]\nkind = "vcf"\npath = "a.vcf"\n'
    + user("lab", "admin = true\ngrants.g = {}")
    + user("blind", 'grants.g = { samples = ["ann"], hide = ["calls"] }\ngrants.other = {}')
)


@pytest.fixture
def server(serve):
    (serve.folder / "a.vcf").write_text(VCF)
    (serve.folder / "gone.txt").write_text("")
    return serve(CONFIG)


def fingerprint(*names):
    digest = hashlib.sha256("".join(f"{name}\n" for name in names).encode()).hexdigest()
    return {"count": len(names), "sha256": digest}


def audited(server, count):
    def lines():
        found = [line for line in server.log.read_text().splitlines() if '"event":"stream"' in line]
        return len(found) == count and json.loads(found[-1])

    line = wait_until(lines)
    return line["samples"], line.get("permitted_samples")


def test_a_reload_withdraws_and_the_audit_line_says_who_was_released(server, serve):
    assert server.records("g", key="lab")[0]["alt"] == ["C", "G"]
    assert audited(server, 1) == (fingerprint("ann", "bob", "cy"), None)
    (serve.folder / "gone.txt").write_text("bob\nbobb\n")
    assert server.request("/v1/admin/reload", method="POST", key="lab").status == 200
    wait_until(lambda: "no file has the sample 'bobb'" in server.log.read_text())
    assert server.records("g", key="lab", samples="cy")[0]["alt"] == ["C"]
    assert audited(server, 2) == (fingerprint("cy"), fingerprint("ann", "cy"))
    server.records("g", key="lab", calls="false")
    assert audited(server, 3) == (fingerprint(), fingerprint("ann", "cy"))


def reload(server):
    return server.request("/v1/admin/reload", method="POST", key="lab").json()


def test_a_reload_says_whose_withdrawal_it_has_ended(server, serve):
    (serve.folder / "gone.txt").write_text("bob\nann\n")
    assert "shared again" not in str(reload(server))
    (serve.folder / "gone.txt").write_text("cy\n")
    told = "datasets.g.withdrawn: samples that were withdrawn are shared again: 'ann', 'bob'"
    assert reload(server)["warnings"][0] == told


def test_a_stranger_in_a_consent_list_holds_up_no_withdrawal(serve):
    for name, text in {"a.vcf": VCF, "gone.txt": "", "some.txt": "ann\nbob\ncy\n"}.items():
        (serve.folder / name).write_text(text)
    project = user("project", 'grants.g.samples = "@some"')
    server = serve(f'server.store = "s.db"\nlists.some.path = "some.txt"\n{CONFIG}{project}')
    (serve.folder / "some.txt").write_text("ann\nbob\nzed\n")
    (serve.folder / "gone.txt").write_text("bob\n")
    told = "grants.g.samples: listed names that no file has are left out: 'zed'"
    assert f"users.project.{told}" in reload(server)["warnings"]
    assert server.request("/v1/datasets/g", key="project").json()["samples"] == ["ann"]
    body = json.dumps({"grants": {"g": {"samples": "@some", "hide": ["qual"]}}})
    answer = server.request("/v1/admin/users/new", method="PUT", key="lab", body=body).json()
    assert answer["warnings"] == [told]


def test_a_token_cannot_name_its_way_to_counts_that_its_maker_is_denied(server):
    body = json.dumps({"ttl": 60, "fields": ["pos", "info.AC"]})
    token = server.request("/v1/tokens", method="POST", key="blind", body=body).json()["token"]
    assert server.records("g", key=token) == [{"pos": 5, "info": {}}]


@pytest.mark.parametrize(
    ("listed", "left"),
    [
        ("patient\n", ["ann", "bob"]),
        ("patient\nbob\n", ["ann"]),
        ("id\nbob\n", ["patient", "ann"]),
        ("id\n", ["patient", "ann", "bob"]),
    ],
)
def test_the_first_line_of_withdrawn_is_a_header_only_if_it_names_nobody(tmp_path, listed, left):
    (tmp_path / "a.vcf").write_text(VCF.replace("\tcy\t", "\tpatient\t"))
    (tmp_path / "gone.txt").write_text(listed)
    (tmp_path / "c.toml").write_text(
        'lists.gone.path = "gone.txt"\n'
        '[datasets.g]\nkind = "vcf"\npath = "a.vcf"\nwithdrawn = "@gone"\ncursor_secret = "s"\n'
    )
    config = ["--config", str(tmp_path / "c.toml")]
    text = CliRunner().invoke(main, ["cat", "g", *config, "--format", "vcf"]).stdout
    assert text.splitlines()[-2].split("\t")[9:] == left
    assert CliRunner().invoke(main, ["check", *config]).exit_code == 0


def test_a_withdrawal_ends_a_stream_that_is_open(tmp_path):
    (tmp_path / "a.vcf").write_text(VCF)
    (tmp_path / "gone.txt").write_text("cy\n")
    dataset = {"kind": "vcf", "path": "a.vcf", "withdrawn": "@gone"}
    config = make_config(
        {"lists": {"gone": {"path": "gone.txt"}}, "datasets": {"g": dataset}}, tmp_path
    )
    service = Service(config)
    caller = service.authenticate(None)
    terms = service.find(caller, "g")
    service.reload(config)
    service.site.confirm(caller, *terms)
    (tmp_path / "gone.txt").write_text("cy\nbob\n")
    service.reload(config)
    with pytest.raises(StreamError, match="has changed"):
        service.site.confirm(caller, *terms)


def test_a_reload_reads_the_families_again_and_keeps_them_if_they_are_bad(serve):
    ped = serve.folder / "a.ped"
    ped.write_text("f cy ann bob 2 1")
    (serve.folder / "a.vcf").write_text(VCF)
    dataset = '[datasets.g]\nkind = "vcf"\npath = "a.vcf"\nfamilies = "a.ped"\n'
    server = serve(dataset + user("lab", "admin = true\ngrants.g = {}"))
    where = "any(trios, child.affected = true)"
    assert server.records("g", key="lab", where=where) == []
    for text in "f cy ann bob 2 2", "f cy":
        ped.write_text(text)
        server.request("/v1/admin/reload", method="POST", key="lab")
        assert len(server.records("g", key="lab", where=where)) == 1
    wait_until(lambda: "a.ped:1: a PED line needs" in server.log.read_text())
