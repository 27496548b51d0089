"""Today's code writes nothing that has no sample in stored/, so no format changes unawares."""

import base64
import dataclasses
import json
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

from streamapi.accounts.store import Store
from streamapi.accounts.tokens import PREFIX, TokenSeal
from streamapi.client import output
from streamapi.sources import cursor
from streamapi.sources.files import gaps, journal

STORED = Path(__file__).with_name("stored")


def entries(pattern):
    paths = STORED.rglob(pattern)
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def cases(name):
    return [case for path in STORED.rglob(name) for case in json.loads(path.read_text())]


def test_a_download_s_state_is_as_sampled():
    written = dataclasses.asdict(output._State("query"))
    samples = [each for each in entries("*.streamapi") if each["version"] == written["version"]]
    assert samples
    for sample in samples:
        assert (sample.keys(), sample["place"].keys()) == (written.keys(), written["place"].keys())


def test_each_field_of_an_intent_and_a_gap_is_sampled():
    noted = entries(journal.JOURNAL_NAME)
    intents = [each for each in noted if "file" in each and each["version"] == journal.VERSION]
    assert set().union(*intents) == set(journal.Intent._fields)
    assert set().union(*entries(journal.GAPS_NAME)) == set(gaps.Gap._fields)


def test_each_kind_of_cursor_is_sampled():
    requests = [case["query"] for case in cases("cursors.json")] + cases("kafka.json")
    texts = [each["cursor"] for each in requests if "cursor" in each]
    openings = {base64.urlsafe_b64decode(text[:4])[:2] for text in texts}
    assert {cursor.VERSION + space.value for space in cursor.Space} <= openings
    assert cursor.SEALED_VERSION in {opening[:1] for opening in openings}


def schema_of(path):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as store:
        statements = {sql for (sql,) in store.execute("SELECT sql FROM sqlite_master") if sql}
        version = store.execute("SELECT version FROM streamapi_state").fetchone()
    return version, {"".join(statement.split()) for statement in statements}


def test_a_new_store_is_as_sampled(tmp_path):
    Store("state.db", tmp_path).disconnect()
    assert schema_of(tmp_path / "state.db") in list(map(schema_of, STORED.rglob("state.db")))


def test_a_token_is_written_as_sampled():
    folder = STORED / "0.2.0" / "accounts"
    settings = tomllib.loads((folder / "streamapi.toml").read_text())["server"]
    seal = TokenSeal(settings["token_secret"])

    def terms(token):
        sealed = token.removeprefix(PREFIX)
        return json.loads(seal._fernet.decrypt(sealed + "=" * (-len(sealed) % 4)))

    keys = [case["key"] for case in json.loads((folder / "cursors.json").read_text())]
    [token] = [key for key in keys if key.startswith(PREFIX)]
    assert terms(seal.write(seal.read(token))) == terms(token)
