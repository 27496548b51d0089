"""The server and its clients split a list of names in the same way."""

import re

_LISTED_NAME = re.compile(r'(?:\s*+"((?:[^"\\,]|\\.)*+,(?:[^"\\]|\\.)*+)"\s*+|([^,]*+)),')


def split_commas(text: str) -> list[str]:
    """A name that holds a comma may be in quotes, as in an expression."""
    return [
        re.sub(r'\\(["\\])', r"\1", quoted) if quoted else bare.strip()
        for quoted, bare in _LISTED_NAME.findall(text + ",")
    ]
