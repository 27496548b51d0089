"""`streamapi.read` and `streamapi cat` read files with no server."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from streamapi import _native
from streamapi.config import Config, DatasetSettings, make_config
from streamapi.engine.events import Batch
from streamapi.engine.formats import Framing, make_framing
from streamapi.engine.service import Caller, Service
from streamapi.engine.stream import Stream
from streamapi.errors import ConfigError
from streamapi.query.params import StreamQuery
from streamapi.query.plan import Plan
from streamapi.sources.sniff import choose_kind

log = logging.getLogger("streamapi")

AnyPath = str | os.PathLike[str]
MakeFraming = Callable[[str, Plan, StreamQuery], Framing]
_NAME = "files"


def file_settings(paths: Sequence[AnyPath], kind: str | None, **settings: Any) -> dict[str, Any]:
    """Returns the dataset table for files named outside any configuration."""
    if not paths:
        raise ConfigError("name at least one file")
    whole = [str(path if "://" in str(path) else Path(path).absolute()) for path in paths]
    table = {"kind": kind, "path": whole, **settings}
    if kind is None:
        choice = choose_kind(files_config(table | {"kind": "table"}).datasets[_NAME])
        others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        log.info("Reading %s%s as %s; --kind overrides this", paths[0], others, choice.reason)
        table["kind"] = choice.kind
    return table


def files_config(table: dict[str, Any]) -> Config:
    try:
        return make_config({"datasets": {_NAME: table}}, Path())
    except ConfigError as error:
        raise ConfigError(str(error).replace(f"datasets.{_NAME}.", "")) from None


def open_local(
    service: Service,
    caller: Caller,
    name: str,
    options: dict[str, Any],
    make_framing: MakeFraming = make_framing,
) -> tuple[Framing, Stream]:
    """Opens a stream with no control records, which warns of a malformed line and goes on."""
    parameters = {"on_error": "skip", **options, "control": False}
    return service.open_stream(caller, name, parameters, make_framing)


def files_service(table: dict[str, Any]) -> Service:
    try:
        return Service(files_config(table))
    except ConfigError as error:
        raise ConfigError(str(error).removeprefix(f"datasets.{_NAME}: ")) from None


def open_files(
    table: dict[str, Any], options: dict[str, Any], make_framing: MakeFraming = make_framing
) -> tuple[Framing, Stream]:
    service = files_service(table)
    return open_local(service, service.owner(), _NAME, options, make_framing)


def read(
    path: AnyPath | Sequence[AnyPath], kind: str | None = None, **options: Any
) -> Iterator[dict[str, Any]]:
    """Yields the records of a file, a glob or a list of them, as dicts.

    `options` are a stream's parameters (`where`, `fields`, `since`, ...) and a dataset's settings
    (`time`, `types`, `extract`, ...). What is skipped or mended is reported as a StreamWarning.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else path
    names = {field.alias or name for name, field in DatasetSettings.model_fields.items()}
    settings = {name: options.pop(name) for name in options.keys() & names - {"where"}}
    settings.setdefault("live", bool(options.get("follow")))
    _, stream = open_files(file_settings(paths, kind, **settings), options, _Dicts)
    return _records(stream)


class _Dicts(Framing):
    batches = "unseen"

    def make_sink(self) -> _native.Sink:
        # Variants are nested, and go by way of JSON.
        if self.plan.settings.kind.is_variants:
            return _native.NdjsonSink(self.query.cursors)
        return _native.DictSink(self.query.cursors, orjson.loads)


def _records(stream: Stream) -> Iterator[dict[str, Any]]:
    for event in stream:
        if isinstance(event, Batch):
            if isinstance(event.data, _native.DictSink):
                while dicts := event.data.next_dicts():
                    yield from dicts
            else:
                yield from map(orjson.loads, bytes(event.data).splitlines())
            for warning in event.warnings:
                warnings.warn(warning, stacklevel=2)
