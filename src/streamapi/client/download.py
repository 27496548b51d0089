"""A download cuts a stream into batches at its checkpoints, and never parses a data record."""

import hashlib
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

import orjson

from streamapi import bgzf
from streamapi.client import params
from streamapi.client.blocking_wire import BlockingWire
from streamapi.client.fingerprint import Fingerprint
from streamapi.client.link import CONTROL, Link, Query, read_blocking
from streamapi.client.transport import Key, Transport
from streamapi.client.wire import run_blocking
from streamapi.errors import ConfigError, StreamWarning

_LINE_FORMATS = ("ndjson", "vcf", "vcf.gz", "ga4gh", "csv")
_BGZF_LEVEL = 4
# These change when records come, not which, so a download may continue with other values.
_PACING = ("follow", "heartbeat", "speed")
# The identity is saved at every checkpoint, and a BED file may hold megabytes.
_LONGEST_IDENTITY = 1000
_VCF_HEADER = re.compile(rb"(?:#[^\n]*\n)*+")


@dataclass(frozen=True)
class Place:
    """A place holds all that a download needs to ask for the rest."""

    cursor: str | None = None
    size: int = 0
    records: int = 0  # counted only under a limit
    times: dict[str, float] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)  # the digests of its fingerprint
    has_end_block: bool = False


@dataclass(frozen=True)
class DownloadBatch:
    data: bytes
    place: Place  # after `data`
    progress: float | None = None
    live: bool = False
    warnings: tuple[StreamWarning, ...] = ()


class Download:
    """It fetches the stream at a URL. A `key` there moves to a header, and so is never saved."""

    def __init__(
        self, url: str, key: Key, *, retry_for: float | None = None, options: Sequence[str] = ()
    ) -> None:
        # Not urlsplit: a `#` here is a topic wildcard, not a fragment.
        address, _, text = url.strip().partition("?")
        in_url = params.from_url(text)
        given = params.from_options(in_url, options) if options else in_url
        self._build_request = _as_post if options else _as_get
        key = given.pop("key")[-1] if "key" in given else key
        given.pop("control", None)
        for name, values in given.items():
            if len(values) > 1 and name not in params.REPEATABLE:
                raise ConfigError(
                    f"the {'query' if options else 'URL'} gives {name!r} more than once"
                )
        self.query = {name: v if name in params.REPEATABLE else v[0] for name, v in given.items()}
        self.format = given.get("format", ["ndjson"])[0]
        if self.format not in _LINE_FORMATS:
            raise ConfigError(
                f"format={self.format} cannot be resumed; use one of {', '.join(_LINE_FORMATS)}"
            )
        self._transport = Transport(BlockingWire, address, key, retry_for=retry_for)
        if not self._transport.url.endswith("/stream"):
            raise ConfigError("the URL must name a stream: http://HOST/v1/datasets/NAME/stream")
        chosen = sorted(item for item in given.items() if item[0] not in _PACING)
        spelt = urlencode(chosen, doseq=True)
        if options and len(spelt) > _LONGEST_IDENTITY:
            spelt = f"sha256={hashlib.sha256(spelt.encode()).hexdigest()}"
        self.identity = f"{self._transport.url}?{spelt}".rstrip("?")

    def batches(self, place: Place) -> Generator[DownloadBatch, None, None]:
        """Yields all that follows `place`."""
        if self.format != "vcf.gz":
            return self._text_batches(place, self.query)
        # The text is asked for, so that no control line has to be cut out of a block.
        return _in_bgzf(place, self._text_batches(place, {**self.query, "format": "vcf"}))

    def _text_batches(self, place: Place, query: Query) -> Generator[DownloadBatch, None, None]:
        link = Link(self._transport, query, self._build_request)
        link.cursor, link.has_begun = place.cursor or link.cursor, place.cursor is not None
        link.delivered, link.times = place.records, dict(place.times)
        link.fingerprint, size = Fingerprint(place.terms), place.size

        def here() -> Place:
            terms = dict(link.fingerprint.digests) if size else {}
            return Place(link.cursor, size, link.delivered, dict(link.times), terms)

        def reader(blocks: Iterator[bytes]) -> Iterator[DownloadBatch]:
            nonlocal size
            yield DownloadBatch(b"", here())  # pins `cursor=now` and relative times
            for number, (data, warnings, control) in enumerate(_between_checkpoints(link, blocks)):
                header = _VCF_HEADER.match(data) if query.get("format") == "vcf" else None
                start = header.end() if header else 0
                if self.format == "csv" and number == 0:  # A checkpoint follows the header.
                    start = len(data)
                if start:
                    link.fingerprint.pin("header", data[:start])
                if link.limit is not None:
                    link.delivered += _count_records(data[start:], is_csv=self.format == "csv")
                if size:  # every response repeats the header
                    data = data[start:]
                size += len(data)
                progress = 1.0 if link.end else control.get("progress")
                yield DownloadBatch(data, here(), progress, bool(control.get("live")), warnings)

        def lenient_reader(blocks: Iterator[bytes]) -> Iterator[DownloadBatch]:
            try:
                yield from reader(blocks)
            finally:
                if not size:  # Nothing has been written that another header would not fit.
                    link.fingerprint = Fingerprint()

        try:
            yield from read_blocking(link, lenient_reader)
        finally:
            run_blocking(self._transport.wire.close())


def _in_bgzf(
    place: Place, batches: Generator[DownloadBatch, None, None]
) -> Generator[DownloadBatch, None, None]:
    with closing(batches):
        for batch in batches:
            data = bgzf.compress(batch.data, _BGZF_LEVEL)
            has_end_block = place.has_end_block and not data
            place = replace(batch.place, size=place.size + len(data), has_end_block=has_end_block)
            yield replace(batch, data=data, place=place)
    if not place.has_end_block:
        size = place.size + len(bgzf.END)
        yield DownloadBatch(bgzf.END, replace(place, size=size, has_end_block=True), progress=1.0)


def _as_post(query: Query) -> tuple[str, bytes]:
    return "", orjson.dumps({**query, "control": True})


def _count_records(data: bytes, *, is_csv: bool) -> int:
    unquoted = data.split(b'"')[::2] if is_csv else [data]
    return sum(part.count(b"\n") for part in unquoted)


def _as_get(query: Query) -> tuple[str, None]:
    return "?" + urlencode({**query, "control": "true"}, doseq=True), None


def _between_checkpoints(
    link: Link, blocks: Iterator[bytes]
) -> Iterator[tuple[bytes, tuple[StreamWarning, ...], dict[str, Any]]]:
    """What no checkpoint follows is dropped, since the next connection sends it again."""
    fragments: list[memoryview] = []
    warnings: list[StreamWarning] = []
    for block in blocks:
        view, at = memoryview(block), 0
        while at < len(block):
            if not block.startswith(CONTROL, at):
                end = block.find(b"\n" + CONTROL, at) + 1 or len(block)
                fragments.append(view[at:end])
            else:
                end = block.index(b"\n", at) + 1
                control = link.parse(block[at:end])
                link.note(control)
                if control["_stream"] == "warning":
                    warnings.append(StreamWarning(control["code"], control["detail"]))
                elif control["_stream"] in ("checkpoint", "end"):
                    yield b"".join(fragments), tuple(warnings), control
                    fragments, warnings = [], []
            at = end
