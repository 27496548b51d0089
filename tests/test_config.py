"""A configuration that cannot be used is refused at the start, with its cause."""

from datetime import UTC, datetime

import pytest

from streamapi.config import load_config
from streamapi.engine.service import Service, hash_key
from streamapi.errors import ConfigError, StreamError

DATASET = '[datasets.flights]\nkind = "feed"\npath = "a.tsv"\n'
USER = f'[users.acme]\nkey_sha256 = "{hash_key("secret")}"\n'
GRANT = USER + "[users.acme.grants.flights]\n"


@pytest.fixture
def start(tmp_path):
    def start(text, encoding="utf-8"):
        (tmp_path / "a.tsv").write_text("n\t1\n")
        (tmp_path / "site.toml").write_bytes(text.encode(encoding))
        return Service(load_config(tmp_path / "site.toml"))

    return start


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("[server\n", ["site.toml", "line 1"]),
        ("[dataset.flights]\n", ["'dataset'", "did you mean 'datasets'"]),
        ("[server]\nport = 70000", ["server.port", "65535"]),
        ('[server]\ntls_key = "k.pem"', ["tls_key needs tls_cert"]),
        ('[server]\ncors_origins = ["example.com"]', ["cors_origins", "https://example.com"]),
        ("[server.limits]\nline_bytes = 0", ["server.limits.line_bytes"]),
        ('[datasets.flights]\npath = "a.tsv"', ["datasets.flights.kind", "required"]),
        (DATASET.replace("feed", "fed"), ["datasets.flights.kind", "'feed'"]),
        (DATASET.replace("a.tsv", "b.tsv"), ["datasets.flights", "no file matches", "b.tsv"]),
        (DATASET.replace("a.tsv", "."), ["datasets.flights", "not a regular file"]),
        (DATASET + "liv = true", ["datasets.flights", "did you mean 'live'"]),
        (DATASET + 'types = { alt = "int" }', ["types.alt", "'integer'"]),
        (DATASET + 'extract = { lat = "position" }', ["extract.lat", "position:0"]),
        (DATASET + 'topic = "{type.{orig}"', ["datasets.flights", "topic: braces"]),
        (DATASET + 'throttle = "type ="', ["datasets.flights", "throttle", "at the end"]),
        (DATASET + 'sources = ["a", "a"]', ["datasets.flights", "'a' is listed twice"]),
        (DATASET + "max_lateness = -1", ["max_lateness"]),
        (DATASET + "[users.acme]", ["users.acme needs key_sha256"]),
        (DATASET + USER.replace("acme", "anonymous"), ["users.anonymous has no key"]),
        (DATASET + USER + USER.replace("acme", "other"), ["acme and other have the same key"]),
        (DATASET + USER + "[users.acme.grants.flight]", ["grants.flight", "mean 'flights'"]),
        (DATASET + GRANT + 'hidden = ["reg"]', ["grants.flights", "unknown name 'hidden'"]),
        (DATASET + GRANT + 'where = "alt >"', ["users.acme.grants.flights", "where: expected"]),
        (DATASET + GRANT + 'where = ""', ["users.acme.grants.flights", "where: expected"]),
        (DATASET + GRANT + 'topics = ["#"]', ["topics needs the dataset's topic"]),
        (DATASET + 'topic = "{a}"\n' + GRANT + 'topics = ["a."]', ["grants.flights", "empty word"]),
        (DATASET + GRANT + 'history = "24h"', ["history needs the dataset's time"]),
        (DATASET + GRANT + 'history = "a day"', ["history", "such as 24h"]),
        (DATASET + 'time = "t"\n' + GRANT + "every = 5", ["every needs the dataset's key"]),
        (
            DATASET + GRANT + 'samples = ["HG1"]',
            ["samples is only for datasets of kind vcf", "where"],
        ),
        (DATASET + GRANT + "publish = true", ["publish needs a live feed"]),
        (
            DATASET.replace('"a.tsv"', '["old/*", "a.tsv"]\nlive = true')
            + GRANT
            + "publish = true",
            ["publish needs one path on disk", "a second dataset"],
        ),
        (DATASET + GRANT + "sources = []", ["sources needs the dataset's sources"]),
        (DATASET + 'sources = ["public"]\n' + GRANT, ["grants.flights", "sources is required"]),
        (DATASET + 'sources = ["public"]\n' + GRANT + 'sources = ["pubic"]', ["mean 'public'"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_the_message_names_the_cause(start, text, causes):
    with pytest.raises(ConfigError) as caught:
        start(text)
    assert [cause for cause in causes if cause not in str(caught.value)] == [], caught.value


def test_a_key_pasted_in_place_of_its_hash_is_not_repeated(start):
    with pytest.raises(ConfigError, match="64 hex digits") as caught:
        start(DATASET + '[users.acme]\nkey_sha256 = "my-real-key"')
    assert "my-real-key" not in str(caught.value)


def test_a_file_that_cannot_be_read_is_named(start, tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml: No such file"):
        load_config(tmp_path / "absent.toml")
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        start(DATASET, "utf-16")


def test_a_bom_and_crlf_change_nothing(start):
    text = DATASET + GRANT
    assert start(text.replace("\n", "\r\n"), "utf-8-sig").config == start(text).config


def test_keys_rotate_and_expire(start):
    hashes = [hash_key("old").upper(), hash_key("new")]
    service = start(DATASET + f"[users.acme]\nkey_sha256 = {hashes}\nexpires = 2999-01-01")
    assert service.config.users["acme"].expires == datetime(2999, 1, 1, tzinfo=UTC)
    assert {service.authenticate(key).name for key in ("old", "new")} == {"acme"}
    with pytest.raises(StreamError, match="expired"):
        start(DATASET + USER + "expires = 2001-01-01").authenticate("secret")


@pytest.mark.parametrize("key", ["wrong", ""])
def test_a_wrong_key_is_not_taken_for_anonymous(start, key):
    service = start(DATASET + USER + "[users.anonymous]")
    assert service.authenticate(None).name == "anonymous"
    with pytest.raises(StreamError, match="not valid"):
        service.authenticate(key)
