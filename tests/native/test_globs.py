import random
from fnmatch import fnmatchcase

from tests.support.engine import Engine


def test_globs_match_as_fnmatch_does(tmp_path):
    rng = random.Random(0)
    texts = sorted({"".join(rng.choices("abAé-]![", k=rng.randrange(5))) for _ in range(200)})
    (tmp_path / "a.tsv").write_text("".join(f"v\t{text}\n" for text in texts), encoding="utf-8")
    engine = Engine(tmp_path)
    atoms = [*"**??abAé-]", "[ab]", "[!a]", "[a-é]", "[]a]", "[a-]", "[!]]", "[[]"]
    for _ in range(300):
        pattern = "".join(rng.choices(atoms, k=rng.randrange(5))) + rng.choice(["", "", "", "["])
        matched = [record["v"] for record in engine.records(where=f'v ~ "{pattern}"')]
        assert matched == [text for text in texts if fnmatchcase(text, pattern)], pattern


def test_many_stars_do_not_backtrack_exponentially(tmp_path):
    (tmp_path / "a.tsv").write_text(f"v\t{'a' * 5000}\nv\t{'a' * 5000}b\n")
    assert len(Engine(tmp_path).records(where=f"v ~ {'*a' * 200}b")) == 1
