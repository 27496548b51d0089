"""A download's state of version 1 has no fingerprint, so it is worked out from the file."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO

from streamapi.client.download import Download, Place
from streamapi.client.fingerprint import Fingerprint, terms_changed

_COMPARED_RECORDS = 100
_FIXED_VCF_COLUMNS = 9


def with_fingerprint(
    place: Place, path: Path, download: Download, warn: Callable[[str], None]
) -> Place:
    if place.terms or not place.size:
        return place
    with path.open("rb") as file:
        if download.format == "vcf":
            return replace(place, terms=_from_header(file))
        lines = list(islice(file, _COMPARED_RECORDS))
    calls = [_calls(line) for line in lines]
    if not any(calls) or "samples" in download.query:
        return place
    if download.query.get("cursor") == "now":
        warn(f"{path} is from an older streamapi, so its samples cannot be checked")
        return place
    # No record names its samples. But other samples would hardly have the same calls.
    for count, (sent, terms) in enumerate(_sent_again(download, place), 1):
        if sent != calls[count - 1]:
            break
        if count == len(calls):
            return replace(place, terms=terms)
    raise terms_changed("samples")


def _from_header(file: BinaryIO) -> dict[str, str]:
    lines = list(takewhile(lambda line: line.startswith(b"#"), file))
    columns = b"".join(lines[-1:]).decode().rstrip("\n").split("\t")
    fingerprint = Fingerprint()
    fingerprint.pin("samples", columns[_FIXED_VCF_COLUMNS:])
    fingerprint.pin("header", b"".join(lines))
    return fingerprint.digests


def _calls(line: bytes) -> object:
    return json.loads(line).get("calls") if b'"calls":' in line else None


def _sent_again(download: Download, place: Place) -> Iterator[tuple[object, dict[str, str]]]:
    with closing(download.batches(Place(times=place.times))) as batches:
        for batch in batches:
            for line in io.BytesIO(batch.data):
                yield _calls(line), batch.place.terms
            if batch.live:
                return
