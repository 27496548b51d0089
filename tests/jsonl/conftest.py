import itertools

import orjson
import pytest

from tests.support.engine import Engine


@pytest.fixture
def jsonl(tmp_path):
    """jsonl(lines, **settings) is an engine on one file. A line is a dict, a text or bytes."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def spelt(line):
        if isinstance(line, dict):
            return orjson.dumps(line)
        return line.encode() if isinstance(line, str) else line

    def make(lines, block_bytes=1 << 20, **settings):
        (folder := next(folders)).mkdir()
        (path := folder / "a.jsonl").write_bytes(b"".join(spelt(line) + b"\n" for line in lines))
        settings = {"kind": "jsonl", "path": "*.jsonl", **settings}
        engine = Engine(folder, settings, block_bytes=block_bytes)
        engine.path = path
        return engine

    return make
