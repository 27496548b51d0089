"""Rules that match nothing are reported, and no grant changes what another user gets."""

import signal

import pytest
from click.testing import CliRunner

from streamapi.cli import main
from streamapi.config import make_config
from streamapi.engine.service import Service
from tests.support.server import wait_until
from tests.support.tables import written

VCF = """##fileformat=VCFv4.2
##contig=<ID=1>
##INFO=<ID=AF_popmax,Number=1,Type=Float,Description="f">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="d">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tNORMAL\tTUMOR
1\t100\t.\tC\tT\t.\tPASS\t.\tDP\t70\t50
undeclared\t100\t.\tC\tT\t.\tPASS\t.\tDP\t70\t50
"""
CONFIG = (
    '[datasets.d]\nkind = "vcf"\npath = "a.vcf"\ncursor_secret = "s"\n[users.anonymous.grants.d]\n'
)
TABLE = '[datasets.d]\nkind = "table"\npath = "t.csv"\n[users.anonymous.grants.d]\n'
OTHER_USER = f'[users.b]\nkey_sha256 = "{"0" * 64}"\ngrants.d = {{ hide = ["note"] }}\n'
ROWS = 'id,note\n1,"see you,\nlater, then"\n2,b\n'


def run(folder, config, *command):
    path = written(folder, config, "c.toml")
    return CliRunner().invoke(main, [*command, "--config", str(path)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("rule", "status", "message"),
    [
        ('regions = "panel.bed"', 1, "regions: the data names no contig 'panel.bed'"),
        ('regions = ["1", "BRCA1:1-5"]', 1, "no contig 'BRCA1'"),
        ('regions = ["chr1:5-9", "undeclared"]', 0, "No faults"),
        ('samples = ["TUMOR"]', 0, "set all_sites = true"),
        ('where = "info.AF_popmx < 0.01"', 0, "where: the header declares no 'info.AF_popmx'; did"),
        ('hide = "info.AF_popmx"', 0, "did you mean 'info.AF_popmax'?"),
        ('info = "AF_popmx"', 0, "info: the header declares no"),
    ],
)
def test_check(tmp_path, rule, status, message):
    written(tmp_path, VCF, "a.vcf")
    result = run(tmp_path, CONFIG + rule, "check")
    assert message in result.output
    assert result.exit_code == status


def test_a_server_warns_at_start_and_on_reload(serve, tmp_path):
    written(tmp_path, VCF, "a.vcf")
    server = serve(CONFIG + 'regions = "panel.bed"')
    assert "regions: no header or index names the contig 'panel.bed'" in server.log.read_text()
    written(tmp_path, CONFIG + 'samples = "TUMOR"', "config0.toml")
    server.process.send_signal(signal.SIGHUP)
    assert wait_until(lambda: "set all_sites = true" in server.log.read_text())


def test_a_sound_grant_gets_no_word(tmp_path):
    written(tmp_path, VCF, "a.vcf")
    rules = 'samples = "TUMOR"\nall_sites = true\nhide = ["info.AC", "calls.DP", "qual"]'
    assert run(tmp_path, CONFIG + rules, "check").output == "No faults at level recursive\n"


def test_a_row_in_doubt_is_malformed_only_for_the_restricted_user(tmp_path):
    written(tmp_path, ROWS)
    alone = run(tmp_path, TABLE, "cat", "d", "--as", "anonymous").stdout
    assert alone == '{"id":"1","note":"see you,\\nlater, then"}\n{"id":"2","note":"b"}\n'
    assert run(tmp_path, TABLE + OTHER_USER, "cat", "d", "--as", "anonymous").stdout == alone
    restricted = run(tmp_path, TABLE + OTHER_USER, "cat", "d", "--as", "b")
    assert restricted.stdout == '{"id":"2"}\n'
    assert "set quoted" in restricted.stderr
    assert [run(tmp_path, TABLE + users, "check").exit_code for users in ("", OTHER_USER)] == [0, 1]


def test_a_new_restricted_user_leaves_the_others_streams_alone(tmp_path):
    written(tmp_path, ROWS)

    def config(**users):
        users["anonymous"] = {"grants": {"d": {}}}
        datasets = {"d": {"kind": "table", "path": "t.csv"}}
        return make_config({"datasets": datasets, "users": users}, tmp_path)

    service = Service(config())
    caller = service.authenticate(None)
    terms = service.find(caller, "d")
    service.reload(config(b={"key_sha256": "0" * 64, "grants": {"d": {"hide": ["note"]}}}))
    assert service.site.confirm(caller, *terms).name == "anonymous"


def test_a_topic_with_too_few_words_is_a_fault(tmp_path):
    written(tmp_path, ROWS)
    config = TABLE.replace("path", 'topic = "{id}.{note}"\npath') + 'topics = ["1", "2.#"]'
    result = run(tmp_path, config, "check")
    assert result.output.count("matches nothing") == result.exit_code == 1
