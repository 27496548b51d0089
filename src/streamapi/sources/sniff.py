"""Tells a file's kind from its name and first lines, or says that it cannot."""

import itertools
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from streamapi.config import DatasetSettings, Kind, Limits
from streamapi.errors import ConfigError, StreamError
from streamapi.sources.files.found import Found, find_files
from streamapi.sources.files.handle import Handle
from streamapi.sources.tabular.delimiters import DELIMITERS
from streamapi.sources.tabular.encoding import BOM, Head, is_blank, read_head
from streamapi.sources.tabular.header import (
    PLAIN_COMMENTS,
    NoHeader,
    find_header,
)
from streamapi.sources.tabular.headless import is_value
from streamapi.sources.tabular.jsonl_file import other_json
from streamapi.sources.tabular.line_fields import parse_json, split_pairs
from streamapi.sources.tabular.samples import SAMPLE_ROWS, sample_rows

_MOST_FILES = 20
_PARQUET = b"PAR1\x15"  # with the first byte of a page's header, since a column may be named PAR1
_VCF_SUFFIXES = (".vcf", ".bcf", ".gvcf")
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_JSONL_SUFFIXES = (".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (*_VCF_SUFFIXES, *_PARQUET_SUFFIXES, *_JSONL_SUFFIXES, *_TABLE_SUFFIXES)
_ASK = "say which with --kind feed, --kind jsonl, --kind parquet, --kind table or --kind vcf"


class Choice(NamedTuple):
    kind: Kind
    reason: str


def list_files(settings: DatasetSettings) -> list[Found]:
    for pattern in settings.path:
        if not find_files(settings, Path(), [pattern]):
            raise ConfigError(f"no file matches {pattern}")
    return find_files(settings, Path())


def _open(file: Found) -> Handle:
    try:
        return file.open()
    except OSError as error:
        raise ConfigError(f"{file.path}: {error.strerror}") from None


def choose_kind(as_table: DatasetSettings) -> Choice:
    """Looks at the files of these settings, whose own kind counts for nothing."""
    telling = set(Kind.TABLE.traits.own_settings) - set(Kind.VCF.traits.own_settings)
    if any(getattr(as_table, name) is not None for name in telling):
        return Choice(Kind.TABLE, "a table, as its settings say")
    files = list_files(as_table)[:_MOST_FILES]
    try:
        choices = {file: choice for file in files if (choice := _sniff(file, as_table))}
    except StreamError as error:
        raise ConfigError(str(error)) from None
    if not choices:
        raise ConfigError(f"cannot tell what kind of file {files[0].name} is; {_ASK}")
    (first_file, first), *others = choices.items()
    for file, choice in others:
        if choice.kind != first.kind:
            raise ConfigError(
                f"{first_file.name} looks like a {first.kind} and {file.name} like a {choice.kind},"
                f" but one stream has one kind; {_ASK}"
            )
    return first


def _sniff(file: Found, settings: DatasetSettings) -> Choice | None:
    # Rotation and compression add suffixes, and so does an export, as in cohort.vcf.csv.
    suffix = next((s for s in reversed(Path(file.name.lower()).suffixes) if s in _SUFFIXES), "")
    if suffix in _VCF_SUFFIXES:
        return Choice(Kind.VCF, "variants (vcf)")
    if suffix in _PARQUET_SUFFIXES or _open(file).read(0, 5) == _PARQUET:
        return Choice(Kind.PARQUET, "Parquet")
    line_bytes = Limits().line_bytes
    head = read_head(_open(file), settings.encoding, 3, line_bytes, comments=PLAIN_COMMENTS)
    filled = (text.removeprefix(BOM) for text in head.lines.texts if not is_blank(text))
    lines = list(itertools.islice(filled, SAMPLE_ROWS))
    if lines and lines[0].lstrip().startswith(("##fileformat=VCF", "BCF\x02")):
        return Choice(Kind.VCF, "variants (vcf)")
    if suffix in _JSONL_SUFFIXES or _is_json(lines, suffix):
        return Choice(Kind.JSONL, "JSON Lines (jsonl)")
    if _is_feed(lines):
        return Choice(Kind.FEED, "a feed")
    return _as_table(file.name, head, settings, line_bytes, is_csv=suffix == ".csv")


def _is_json(lines: list[str], suffix: str) -> bool:
    """JSON that is laid out in another way counts too, so that reading it says which way."""
    objects = [isinstance(parse_json(line), dict) for line in lines]
    if any(objects[:1]) or 2 * sum(objects) > len(objects):
        return True
    if not lines or suffix in _TABLE_SUFFIXES:
        return False
    return lines[0].lstrip().startswith('{"') or other_json(lines) is not None


def _is_feed(lines: list[str]) -> bool:
    """Says whether names at odd places come back line after line, those of the first line too."""
    records = [pairs for line in lines if (pairs := split_pairs(line))]
    if not records or 2 * len(records) < len(lines):
        return False
    if len(records) == 1:
        pairs = records[0]
        has_values = any(map(is_value, pairs.values()))
        return len(lines) == 1 and has_values and not any(map(is_value, pairs))
    counts = Counter(key for record in records for key in record)
    shared = {key for key, count in counts.items() if count > 1 and key and not is_value(key)}
    first_line = next((line for line in lines if "\t" in line.strip()), "")
    first_keys = first_line.split("\t")[::2]
    is_mostly_shared = 2 * sum(counts[key] for key in shared) >= counts.total()
    starts_with_names = not any(is_value(key) for key in first_keys)
    return starts_with_names and is_mostly_shared and not shared.isdisjoint(first_keys)


def _as_table(
    name: str, head: Head, settings: DatasetSettings, line_bytes: int, *, is_csv: bool
) -> Choice | None:
    try:
        header = find_header(name, head.lines, settings, line_bytes)
    except NoHeader as error:
        width = error.dialect.width or 1
        if is_csv or width > 2 or (width == 2 and ".tsv" in name.lower()):
            return Choice(Kind.TABLE, "a table")  # Opening it then names the setting.
        return None
    except StreamError:
        if is_csv or ".tsv" in name.lower():
            raise
        return None
    if header is None:
        return Choice(Kind.TABLE, "a table") if is_csv else None
    rows = sample_rows(head.lines, header.dialect, SAMPLE_ROWS, header.next_line)
    fitting = sum(len(row.cells) in (len(header.columns), header.dialect.width) for row in rows)
    if settings.ragged or ".tsv" in name.lower():
        fitting = sum(len(row.cells) > 1 for row in rows)
    # Years may name columns, but a line that alternates names and numbers may be a feed's.
    could_be_feed = header.dialect.delimiter == "\t" and len(header.columns) % 2 == 0
    named = header.columns[: None if could_be_feed else 1]
    has_names = not any(is_value(column) or column.startswith(("{", "[")) for column in named)
    is_tabular = len(header.columns) > 1 and bool(rows) and 2 * fitting >= len(rows)
    if not (is_csv or (has_names and is_tabular)):
        return None
    parting = DELIMITERS.get(
        header.dialect.delimiter, header.dialect.setting.replace(" ", "spaces")
    )
    facts = [f"{len(header.columns)} columns parted by {parting}"]
    if len(header.columns) == 1:
        facts = ["one column"]
    if header.line:
        facts.append(f"header on line {header.line + 1}")
    if head.encoding.codec != "utf-8":
        facts.append(head.encoding.codec)
    return Choice(Kind.TABLE, f"a table ({', '.join(facts)})")
