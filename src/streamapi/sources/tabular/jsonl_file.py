"""Reads files of one JSON object a line."""

import itertools
import re
from collections.abc import Iterable

from streamapi.sources.tabular.encoding import BOM, Head, is_blank, unreadable
from streamapi.sources.tabular.feed_file import FeedFile
from streamapi.sources.tabular.line_fields import parse_json

_WANTED = "not JSON Lines, which has one object on each line"
_ARRAY = f"it is a JSON array, {_WANTED}; convert it with jq -c '.[]'"
_PRETTY = f"it is pretty-printed JSON, {_WANTED}; convert it with jq -c ."


def other_json(lines: Iterable[str]) -> str | None:
    """Says what a file is, where its first lines show JSON that is laid out in another way."""
    filled = (line.strip(BOM + " \t\r\n") for line in lines if not is_blank(line))
    first, second = [*itertools.islice(filled, 2), "", ""][:2]
    if parse_json(first) is not None and second:
        return None
    if re.match(r"\[\s*($|[{\]])", first):
        return _ARRAY
    if first.startswith("[") and not second and parse_json(first) is not None:
        return _ARRAY
    is_continued = bool(re.match(r'["},]', second)) and parse_json(first) is None
    return _PRETTY if first.startswith("{") and is_continued else None


class JsonlFile(FeedFile):
    def check_head(self, head: Head) -> None:
        texts = head.lines.texts
        is_growing = self.settings.live and not head.is_last_line_whole
        if cause := other_json(texts[: len(texts) - is_growing]):
            raise unreadable(self.name, cause)
