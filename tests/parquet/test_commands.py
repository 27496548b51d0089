"""The commands, on Parquet files."""

import json
import tomllib

import pytest
from click.testing import CliRunner

from streamapi.cli import main
from tests.parquet.files import flights, write


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "flights.bin", flights(500), row_group_size=200)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_cat_knows_the_kind_by_the_content(path):
    printed = run("cat", path, "--where", "n = 8", "--fields", "id,pos.lat").stdout
    assert json.loads(printed) == {"id": "F0", "pos": {"lat": 1}}


def test_init_writes_a_configuration_that_serves_every_row(path):
    text = run("init", path).stdout
    dataset = tomllib.loads(text)["datasets"]["flights"]
    assert (dataset["kind"], dataset["time"], dataset["key"]) == ("parquet", "t", "id")
    (config := path.with_name("streamapi.toml")).write_text(text)
    run("index", "--config", config)
    run("check", "--config", config)
    assert len(run("cat", "--config", config, "flights").stdout.splitlines()) == 500


def test_summary_counts_rows_and_nested_values(path):
    answer = json.loads(run("summary", path, "--distinct", "pos.exact").stdout)
    assert answer["count"] == json.loads(run("summary", path).stdout)["count"] == 500
    assert "pos.exact" in answer["distinct"]


def test_check_names_the_row_or_the_damage(path):
    config = path.with_name("streamapi.toml")
    config.write_text('[datasets.a]\nkind = "parquet"\npath = "flights.bin"\nrequired = ["alt"]\n')
    assert "row 8: field 'alt'" in run("check", "--config", config, status=1).output
    path.write_bytes(path.read_bytes()[:-9])
    assert "no Parquet footer" in run("check", path, status=1).output
