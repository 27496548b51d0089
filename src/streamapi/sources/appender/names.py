"""Chooses the name of the next file that publishing starts."""

import fnmatch
import re

from streamapi.sources.files.order import oldest_first, without_compression

_FIRST_NUMBER = "000001"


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
