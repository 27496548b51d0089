"""A folder on disk and one in a bucket, which tests fill in the same way."""

import json
from pathlib import Path

from tests.support.engine import Engine
from tests.support.seaweed import BUCKET


def feed(numbers, padding=0):
    return b"".join(b"_c\t%d\tn\t%d\tpad\t%s\n" % (n, n, b"x" * padding) for n in numbers)


def numbers(records):
    return [int(record["n"]) for record in records]


class _Folder:
    def engine(self, pattern="*.tsv*", **settings):
        return Engine(Path(), {"path": self.root + pattern, "storage": self.storage, **settings})


class DiskFolder(_Folder):
    def __init__(self, folder):
        self.root, self.storage = f"{folder}/", {}

    def put(self, name, data):
        path = Path(self.root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_bytes(data)
        draft.replace(path)

    def delete(self, name):
        Path(self.root, name).unlink()


class BucketFolder(_Folder):
    def __init__(self, seaweed, name):
        self.root, self.storage = f"s3://{BUCKET}/{name}/", dict(seaweed.storage)
        self._store, self._prefix = seaweed.store, f"{name}/"

    def put(self, name, data):
        self._store.put(self._prefix + name, data, use_multipart=False)

    def delete(self, name):
        self._store.delete(self._prefix + name)

    def toml(self, *other_paths, live=False):
        paths = json.dumps([self.root + "*.tsv*", *other_paths])
        storage = "".join(f"storage.{k} = {json.dumps(v)}\n" for k, v in self.storage.items())
        return (
            f'[datasets.feed]\nkind = "feed"\npath = {paths}\nlive = {json.dumps(live)}\n{storage}'
        )
