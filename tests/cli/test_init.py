import subprocess
import sys
import tomllib

from click.testing import CliRunner

import streamapi
from streamapi.cli.init import init
from streamapi.config import make_config
from tests.support.tables import written


def proposed(*arguments):
    result = CliRunner().invoke(init, list(map(str, arguments)), catch_exceptions=False)
    tables = tomllib.loads(result.stdout)
    make_config(tables, arguments[0].parent)
    (dataset,) = tables["datasets"].values()
    return dataset, result


def test_types_time_and_key_are_inferred_and_identifiers_stay_text(tmp_path):
    path = written(
        tmp_path,
        'seen,flight_id,gate,hex,alt ft,"l""at",ok,tags,serial\n'
        "13/03/2024 10:00,1,0123,4010E5,100,1.5,true,[1],12345678901234567890\n"
        "01/04/2024 10:00,1,7000,123456,NA,2,FALSE,{},1\n",
        "my flights.csv",
    )
    dataset, _ = proposed(path)
    del dataset["cursor_secret"]
    assert dataset == {
        "kind": "table",
        "path": str(path),
        "nulls": ["NA"],
        "time": "seen",
        "date_order": "day-first",
        "key": "flight_id",
        "types": {"alt ft": "integer", 'l"at': "number", "ok": "boolean", "tags": "json"},
    }
    (record,) = streamapi.read(**dataset, until="2024-03-20")
    assert (record["gate"], record["alt ft"], record["ok"]) == ("0123", 100, True)


def test_ambiguous_dates_are_left_for_the_user_to_settle(tmp_path):
    path = written(tmp_path, "day,n\n01/02/2024,1\n")
    dataset, result = proposed(path)
    assert "time" not in dataset
    assert "date_order" in result.stderr
    assert proposed(path, "--date-order", "month-first")[0]["time"] == "day"


def test_a_real_receivers_feed(shared):
    dataset, result = proposed(shared / "feed" / "piaware.tsv")
    assert (dataset["kind"], dataset["time"], dataset["key"]) == ("feed", "clock", "hexid")
    blocks = result.stdout.split("\n\n")
    text = "\n".join(block.replace("# ", "") if ".extract]" in block else block for block in blocks)
    records = list(
        streamapi.read(**tomllib.loads(text)["datasets"]["piaware"], where="alt > 30000")
    )
    assert len(records) == 136
    assert all(record["alt"] > 30000 for record in records)
    placed = [record for record in records if "position" in record]
    assert placed
    for record in placed:
        lat, lon = record["position"].strip("{").split()[:2]
        assert (record["lat"], record["lon"]) == (float(lat), float(lon))


def test_cat_prints_its_choice_and_takes_the_settings_as_options(tmp_path):
    path = written(tmp_path, "Cities\nid;city\n1;Zürich\n".encode("cp1252"))
    command = [sys.executable, "-m", "streamapi", "cat", path, "--encoding", "cp1252"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert result.stdout == '{"id":"1","city":"Zürich"}\n'
    assert "a table (2 columns parted by semicolons, header on line 2" in result.stderr


def test_each_configuration_gets_a_secret_of_its_own(tmp_path):
    vcf = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    paths = [written(tmp_path, "a,b\n1,2\n"), written(tmp_path, vcf, "v.vcf")] * 2
    secrets = {proposed(path)[0]["cursor_secret"] for path in paths}
    assert [len(secret) for secret in secrets] == [32] * 4


def test_the_sources_of_pedigrees_are_proposed(tmp_path):
    path = written(tmp_path, "id\t1\tpedigree\tsat+open\nid\t1\tpedigree\topen\n", "f.tsv")
    dataset, result = proposed(path, "--kind", "feed")
    assert "sources" not in dataset
    assert '# sources = ["open", "sat"]' in result.stdout


def test_a_column_that_only_folders_hold_is_pointed_out(tmp_path):
    folder = tmp_path / "year=2024" / "id=1"
    folder.mkdir(parents=True)
    (folder / "part.jsonl").write_text('{"id":1}\n')
    _, result = proposed(tmp_path / "**" / "*.jsonl")
    assert "warning: year is only in folders' names" in result.stderr
    assert "id is only" not in result.stderr
