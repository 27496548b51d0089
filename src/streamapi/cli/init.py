import itertools
import re
import secrets
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import click
import orjson

from streamapi.cli import inference
from streamapi.cli.dialects import infer_dialect
from streamapi.cli.field_types import OwnTypes, TextTypes, infer_variant_settings, try_on_all
from streamapi.cli.options import (
    by_dataset_name,
    kind_option,
    named_files,
    pop_reading_settings,
    reading_options,
)
from streamapi.cli.scan import settings_of
from streamapi.config import Kind
from streamapi.engine.local import read
from streamapi.errors import StreamWarning
from streamapi.sources.sniff import list_files
from streamapi.sources.tabular.dates import possible_orders

_SAMPLE_RECORDS = 20_000
_MOST_SOURCES = 64
_REMARKS = {
    "nulls": "  # in every column",
    "decimal": "  # so 1,234 is between one and two",
    "thousands": "  # parts the groups of digits in typed numbers",
}
_OPENING = """\
# Save this as streamapi.toml, then run: streamapi serve --config streamapi.toml
# With no [users], everything is open and the server listens on this machine only."""


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@kind_option
@reading_options
def init(files: tuple[str, ...], kind: str | None, **options: Any) -> None:
    """Print a starter configuration for files, with dialect, types, time and key inferred.

    Files that share their name up to the first dot form one dataset.
    """
    reading = pop_reading_settings(options)
    lines = [_OPENING]
    datasets = by_dataset_name(files)
    for name, paths in datasets.items():
        table = named_files(paths, kind, **reading)
        lines += ["", f"[datasets.{_key(name)}]", *_dataset(name, table)]
    lines += ["", "# [users.NAME]", '# key_sha256 = "..."  # from `streamapi key`']
    lines += [f"# [users.NAME.grants.{_key(name)}]" for name in datasets]
    click.echo("\n".join(lines))


def _dataset(name: str, table: dict[str, Any]) -> Iterator[str]:
    kind = settings_of(table).kind
    if kind is Kind.TABLE:
        table = table | infer_dialect(table)
    if kind.is_variants:
        table = table | infer_variant_settings(table)
        yield from _settings(table)
        yield from _types(name, table.get("types", {}), "The header's types do not fit these keys.")
        return
    paths = [file.path for file in list_files(settings_of(table))]
    records = _sample(paths, table)
    columns = inference.gather_columns(
        map(inference.scalar_texts, records) if kind.is_typed else records
    )
    for advice in _partitions(paths, records):
        click.echo(f"warning: {advice}", err=True)
        yield f"# {advice}"
    time = inference.infer_time(columns, len(records))
    key = inference.infer_key(columns, len(records), time)
    own = OwnTypes([] if kind.traits.is_columnar else records) if kind.is_typed else None
    typing = own or TextTypes(table, records, {time, key})
    is_sure = try_on_all(table, typing)
    yield from _settings(table | typing.proposal)
    yield "# live = true  # if the newest file is still being written"
    yield from _time(time, columns, has_order="date_order" in table)
    yield _setting("key", key, "names the entity, for every and shard")
    yield from _sources(columns.get("pedigree", ()))

    types = typing.proposal["types"]
    basis = "They fit every record." if is_sure else "`streamapi check` tries them on all records."
    if kind.is_typed:
        yield from _types(name, types, f"These are for Arrow's columns. {basis}")
        return
    others = (field for field in columns if field not in (*types, time, key))
    wordy = [field for field in others if inference.starts_with_number(columns[field])]
    extracts = inference.infer_extracts(columns, wordy)
    remark = f"{basis} The other fields stay text, exactly as written."
    yield from _types(name, types, remark, is_needed=bool(extracts))
    if extracts:
        yield ""
        yield "# These fields hold several words. To keep just the numbers, uncomment this block:"
        yield ""
        yield from (f'# {_key(field)} = "number"' for field in extracts)
        yield f"# [datasets.{_key(name)}.extract]"
        yield from (f"# {_key(field)} = {_value(rule)}" for field, rule in extracts.items())


def _settings(table: dict[str, Any]) -> Iterator[str]:
    for setting, value in table.items():
        if setting != "types":
            value = value[0] if setting == "path" and len(value) == 1 else value
            yield f"{setting} = {_value(value)}{_REMARKS.get(setting, '')}"
    secret = secrets.token_urlsafe(24)
    yield f'cursor_secret = "{secret}"  # keep it private; a new one voids all cursors'


def _types(name: str, types: dict[str, str], remark: str, is_needed: bool = False) -> Iterator[str]:
    if types or is_needed:
        yield from ("", f"# {remark}", f"[datasets.{_key(name)}.types]")
        yield from (f'{_key(field)} = "{kind}"' for field, kind in types.items())


def _sample(paths: list[str], table: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the first records of several of the files."""
    paths = paths[:: len(paths) // 10 + 1]
    settings = {name: value for name, value in table.items() if name != "path"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", StreamWarning)
        parts = (read(path, **settings, limit=_SAMPLE_RECORDS // len(paths)) for path in paths)
        records = list(itertools.chain.from_iterable(parts))
    for warning in caught[:5]:
        click.echo(f"warning: {warning.message}", err=True)
    return records


def _partitions(paths: list[str], records: list[dict[str, Any]]) -> Iterator[str]:
    """Spark, pyarrow and DuckDB move a column out of the files and into their folders' names."""
    keys = dict.fromkeys(key for path in paths for key in re.findall(r"/(\w+)=[^/]*(?=/)", path))
    for key in keys:
        if not any(key in record for record in records):
            yield f"{key} is only in folders' names, so no record has it. Write it into the files."


def _time(field: str | None, columns: inference.Columns, *, has_order: bool) -> Iterator[str]:
    setting = _setting("time", field, "for since, until, every and speed")
    orders = None if field is None or has_order else possible_orders(columns[field])
    if orders is None:
        yield setting
    elif len(orders) == 1:
        yield setting
        yield f'date_order = "{orders.pop()}"'
    else:
        advice = "Its dates may have the day or the month first. To use them, set date_order."
        click.echo(f"warning: {_value(field)}: {advice}", err=True)
        yield from (f"# {advice}", f"# {setting}", '# date_order = "day-first"  # or "month-first"')


def _sources(pedigrees: Iterable[str]) -> Iterator[str]:
    """The setting is commented out, since only the owner knows what each source is worth."""
    counts = Counter(source for pedigree in pedigrees for source in pedigree.split("+"))
    if 0 < len(counts) <= _MOST_SOURCES:
        listed = ", ".join(_value(source) for source, _ in counts.most_common())
        yield "# Until sources is set, least valuable first, every user gets every pedigree."
        yield f"# sources = [{listed}]"


def _setting(name: str, field: str | None, purpose: str) -> str:
    if field is None:
        return f'# {name} = "FIELD"  # {purpose}'
    return f"{name} = {_value(field)}  # {purpose}"


def _value(value: object) -> str:
    """JSON's strings, lists, integers and booleans are TOML's too, but for a bare DEL."""
    try:
        return orjson.dumps(value).decode().replace("\x7f", "\\u007f")
    except orjson.JSONEncodeError:
        raise click.UsageError(f"a configuration cannot hold {value!a}: not UTF-8") from None


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)
