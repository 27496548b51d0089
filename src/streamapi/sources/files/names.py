"""Which names a dataset's path stands for, and the next that fits it."""

import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path

from streamapi.sources.files.order import oldest_first as oldest_first
from streamapi.sources.files.order import without_compression as without_compression
from streamapi.sources.storage import DISK

_FIRST_NUMBER = "000001"


def expand(patterns: Sequence[str], folder: Path) -> set[str]:
    """Returns the paths that are on disk now."""
    return {path for pattern in patterns for path in DISK.find(pattern, folder)}


def successor(pattern: str, newest: str | None) -> str | None:
    """Returns a new file name that fits the pattern and comes after the newest, if there is one."""
    candidates = []
    if newest is None:
        candidates.append(pattern.replace("*", _FIRST_NUMBER, 1).replace("*", ""))
    else:
        stem, dot, suffix = without_compression(newest).partition(".")
        if counted := re.fullmatch(r"(.*?)(?<!\d)(\d{6})", stem):
            candidates.append(f"{counted[1]}{int(counted[2]) + 1:06}{dot}{suffix}")
        candidates.append(f"{stem}_{_FIRST_NUMBER}{dot}{suffix}")
    for name in candidates:
        is_later = newest is None or oldest_first([name, newest])[-1] == name
        if is_later and fnmatch.fnmatchcase(name, pattern) and not re.search(r"[*?[]", name):
            return name
    return None
