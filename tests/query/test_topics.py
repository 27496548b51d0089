"""`**` means what `#` means, also where Python judges a pattern without the core."""

import pytest

from streamapi.query.topics import template_words
from streamapi.sources.index import build
from tests.support.engine import Engine
from tests.support.indexing import open_each

DATASET = {"live": True, "time": "t", "key": "ident", "topic": "{type}.{orig}.{ident}"}


def line(ident):
    return f"t\t1700000000\ttype\tposition\torig\tKJFK\tident\t{ident}\n"


@pytest.mark.parametrize("pattern", ["ANY", "ANY.UAL1", "position.ANY", "ANY.KJFK.ANY"])
@pytest.mark.parametrize("any_words", ["#", "**"])
@pytest.mark.parametrize("is_granted", [False, True])
def test_a_follower_is_woken_for_any_number_of_words(tmp_path, pattern, any_words, is_granted):
    (path := tmp_path / "a.tsv").write_text(line("UAL1"))
    pattern = pattern.replace("ANY", any_words)
    grant = {"topics": [pattern]} if is_granted else {"where": "type = position and ident ~ UAL*"}
    engine = Engine(tmp_path, DATASET)
    reading = engine.open(grant, follow=True, topics="*.*.UAL1" if is_granted else pattern)
    reading.run_until(lambda: reading.stream.is_on_tail)
    with path.open("a") as file:
        file.write(line("UAL1"))
    assert len(engine.catch_up(reading).records) == 2
    reading.stream.close()


@pytest.mark.parametrize("pattern", ["position.#", "position.**", "**"])
def test_an_index_is_asked_for_a_key_under_any_number_of_words(tmp_path, pattern):
    (tmp_path / "a.tsv").write_text(line("UAL1") * 500)
    engine = Engine(tmp_path, DATASET | {"live": False})
    for file, handle in open_each(engine.source.catalog):
        build.update(file, handle, lambda share: None)
    assert len(engine.records({"topics": [pattern]}, where="ident = UAL1")) == 500


@pytest.mark.parametrize(
    ("template", "words"),
    [("{a}.x.{b.c}", ["a", None, "b.c"]), (".{a}", [None, "a"]), ("{a}-{b}.", [None, None])],
)
def test_a_template_has_a_word_between_any_two_dots(template, words):
    assert template_words(template) == words
