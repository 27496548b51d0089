"""Which names a dataset's path stands for, and their order."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

import natsort

_INDEX_SUFFIXES = (".tbi", ".csi", ".gzi", ".idx")
_COMPRESSED = re.compile(r"\.(gz|bgz|zst|zstd)$")
# logrotate's two schemes. A count with leading zeros is a sequence number, as split writes.
_ROTATED = re.compile(
    r"(?P<base>.+?)(?:\.(?P<age>0|[1-9]\d{0,2})|[-._](?P<date>\d{4}-?\d\d-?\d\d[-_\d]*))?", re.S
)
_natural = natsort.natsort_keygen()


def without_compression(path: str) -> str:
    return _COMPRESSED.sub("", path)


def age_order(path: str) -> object:
    match = _ROTATED.fullmatch(without_compression(path))
    assert match
    base = _natural(os.path.splitext(match["base"]))  # noqa: PTH122
    if match["date"]:
        return base, 0, _natural(match["date"]), path
    return (base, 1, -int(match["age"]), path) if match["age"] else (base, 2, 0, path)


def expand(patterns: Sequence[str], folder: Path) -> set[str]:
    """Paths that are there now. A name that exists is never taken for a glob."""
    paths: set[str] = set()
    for pattern in patterns:
        if (folder / pattern).exists():
            paths.add(str(folder / pattern))
        else:
            found = glob.iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
            paths.update(
                path
                for name in found
                if not name.endswith(_INDEX_SUFFIXES) and (path := str(folder / name))
                if not Path(path).is_dir()
            )
    return paths
