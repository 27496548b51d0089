"""A download's query comes from its URL and from `get --param`."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs

from streamapi.commas import split_commas
from streamapi.errors import ConfigError
from streamapi.list_files import Form, ListFile

Params = dict[str, list[str]]

COMMA_SEPARATED = ("fields", "samples", "topics")
REPEATABLE = ("where", "region", *COMMA_SEPARATED)
_FORMS: dict[str, Form] = {"region": "regions", "samples": "samples"}


def from_url(text: str) -> Params:
    try:
        return parse_qs(text, keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise ConfigError("the URL's query is not UTF-8; write a literal % as %25") from None


def from_options(in_url: Params, options: Iterable[str]) -> Params:
    """Gives both together, with each item of a list by itself, as a JSON body has them."""
    params = {name: _items(name, texts) for name, texts in in_url.items()}
    for option in options:
        name, equals, text = option.partition("=")
        if not (name and equals):
            raise ConfigError(f"--param takes NAME=VALUE or NAME=@FILE, not {option!r}")
        values = _listed(name, text[1:]) if text.startswith("@") else _items(name, [text])
        params.setdefault(name, []).extend(values)
    return params


def _items(name: str, texts: list[str]) -> list[str]:
    if name not in COMMA_SEPARATED:
        return list(texts)
    return [item for text in texts for item in split_commas(text)]


def _listed(name: str, path: str) -> list[str]:
    if name not in REPEATABLE:
        raise ConfigError(f"{name!r} takes one value; a file suits {', '.join(REPEATABLE)}")
    # With no region at all, the server would send everything.
    if not (values := ListFile(Path(path).expanduser()).parse(_FORMS.get(name, "values"))):
        raise ConfigError(f"{path} lists nothing, so {name!r} would match nothing")
    return values
