"""The `head` fuzz target, on a few seeded inputs."""

import random
from pathlib import Path

import pytest

import streamapi
from tests.support.heads import read_somehow

WORDS = (Path(__file__).parents[1] / "fuzz/head.dict").read_text().splitlines()
PIECES = [word[1:-1].encode().decode("unicode_escape").encode("latin-1") for word in WORDS]


@pytest.mark.filterwarnings("ignore::streamapi.StreamWarning")
def test_no_start_of_a_file_gives_a_traceback(tmp_path):
    rng = random.Random(1)
    outcomes = set()
    for choice in range(256):
        pieces = rng.choices([*rng.sample(PIECES, 5), b"\n"], k=rng.randrange(20))
        records = read_somehow(tmp_path, b"".join([bytes([choice]), *pieces]))
        outcomes.add(records if records is None else bool(records))
    assert outcomes == {None, True, False}


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("half", ["\ud800", "\udc7b", "\udcfc"])
def test_half_a_character_in_a_header_is_refused(tmp_path, codec, half):
    path = tmp_path / "t.csv"
    path.write_bytes(f"\ufeffid,a{half}b\n1,2\n".encode(codec, "surrogatepass"))
    with pytest.raises(streamapi.ConfigError, match=r"column 2 .* holds half"):
        list(streamapi.read(path, kind="table"))


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("text", ["id,Größe\n1,2\n", "#fields\tid\tGröße\n1\t2\n", "id,Größe\n"])
def test_a_name_in_another_encoding_is_refused_with_the_setting(tmp_path, text, is_live):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode("cp1252"))
    with pytest.raises(streamapi.ConfigError, match=r"column 2 is not UTF-8.*set encoding"):
        list(streamapi.read(path, kind="table", live=is_live))
