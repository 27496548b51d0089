"""The usual mistakes at a command line get a message that says what to do."""

import os

import pytest
from click.testing import CliRunner

from streamapi.cli import main
from streamapi.cli.options import by_dataset_name

CONFIG = """
[datasets.flights]
kind = "feed"
path = "feed/*.tsv"
live = true
cursor_secret = "s"
time = "clock"
extract = { lat = "position:0" }
[users.anonymous.grants.flights]
hide = ["reg", "lat"]
[users.acme]
key_sha256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "feed").mkdir()
    lines = [f"clock\t{n}\talt\t{n}\tposition\t1 2\treg\tN{n}\n" for n in range(3000)]
    (tmp_path / "feed/a.tsv").write_text("".join(lines) + 'clock\t1\tra"re\tx\nlate\t1\n')
    (tmp_path / "t.tsv").write_text("id\tcity\n1\tOslo\n2\tRome\n")
    os.mkfifo(tmp_path / "pipe")

    def run(command, old="", new=""):
        (tmp_path / "c.toml").write_text(CONFIG.replace(old, new))
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("serv t.tsv", 2, "did you mean 'serve'?"),
        ("serve c.toml", 2, "--config c.toml"),
        ("check c.toml", 2, "--config c.toml"),
        ("cat feed", 1, "such as 'feed/*'"),
        ("cat pipe", 1, "save its data to a file"),
        ("cat -", 2, "save it to a file"),
        ("cat t.tsv --kind feed", 0, "t.tsv looks like --kind table"),
        ("cat feed/a.tsv --kind vcf", 1, "looks like --kind feed"),
        ("cat flihgts --config c.toml", 2, "did you mean 'flights'?"),
        ("cat flights --config c.toml --as acme", 2, "acme has no grant for flights"),
        ("cat feed/a.tsv --where alt==3", 1, "equal is ="),
        ("cat feed/a.tsv --where altt>3", 0, "field 'altt'; did you mean 'alt'?"),
        ("cat feed/a.tsv --time clok --since 1", 0, "--time: no record has the field 'clok'"),
        ("check feed/a.tsv --time clok", 1, "did you mean 'clock'?"),
    ],
)
def test_the_message_names_the_cure(run, command, status, message):
    result = run(command)
    assert message in result.output
    assert result.exit_code == status


def test_a_right_command_gets_no_warning(run):
    assert run("cat feed/a.tsv --kind feed --where alt<0").output == ""


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ('"reg"', '"Reg"', 1, "flights.hide: no record has the field 'Reg'; did you mean 'reg'?"),
        ('"clock"', '"clok"', 1, "datasets.flights.time: no record has the field 'clok'"),
        ("position:", "positon:", 1, "did you mean 'position'?"),
        ('"reg"', '"owner"', 0, "warning: c.toml: users.anonymous.grants.flights.hide"),
        ("feed/", "fed/", 0, "no file matches yet"),
    ],
)
def test_check_finds_misspelt_fields_of_a_feed(run, old, new, status, message):
    result = run("check --config c.toml", old, new)
    assert message in result.output
    assert result.exit_code == status


def test_check_finds_a_rare_field_wherever_it_is(run):
    result = run("check --config c.toml", '"reg"', """'ra"re', "late" """)
    assert result.output == "No faults at level recursive\n"


def test_a_quoted_glob_makes_one_dataset_with_a_plain_name():
    assert list(by_dataset_name(["feed/*.tsv", "1kg/chr*.vcf.gz"])) == ["feed", "chr"]


def test_get_names_the_variable_for_the_key(run, serve, monkeypatch):
    monkeypatch.delenv("STREAMAPI_KEY", raising=False)
    server = serve(CONFIG.replace("anonymous", "acme"))
    assert "STREAMAPI_KEY" in run(f"get {server.url}/v1/datasets/flights/stream").output
