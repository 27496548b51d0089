"""A feed has no header, so its fields are learnt from a short stream of its first records."""

import re
import time
from collections.abc import Iterator
from contextlib import closing

import orjson

from streamapi import _native
from streamapi.engine.dataset import Dataset
from streamapi.engine.events import Batch
from streamapi.engine.options import StreamOptions
from streamapi.engine.service import Caller, Service
from streamapi.engine.stream import Stream
from streamapi.errors import StreamError
from streamapi.query.plan import Plan

_MOST_RECORDS = 1000
_MOST_FIELDS = 1000
_MOST_BYTES = 8 << 20
_LONGEST_LINE = 1 << 20  # Parsed, a giant line would take many times its size.
_MOST_SECONDS = 3  # A grant may let out next to nothing of a year's data.
_OPTIONS = StreamOptions(
    lambda: _native.NdjsonSink(False), _MOST_RECORDS, heartbeat=0.1, batches="unseen"
)


def sample_fields(service: Service, caller: Caller, dataset: Dataset, plan: Plan) -> list[str]:
    """Returns the keys of the first records that the plan lets out: a name may be privileged."""
    names: dict[str, None] = {}
    size = 0
    with closing(service.open(caller, dataset, plan, _OPTIONS)) as stream:
        for line in _lines(stream):
            if len(line) <= _LONGEST_LINE:
                names.update(dict.fromkeys(orjson.loads(line)))
            size += len(line)
            if size >= _MOST_BYTES or len(names) >= _MOST_FIELDS:
                stream.finish()
                break
    return [_as_queried(name) for name in list(names)[:_MOST_FIELDS]]


def _lines(stream: Stream) -> Iterator[bytes]:
    deadline = time.monotonic() + _MOST_SECONDS
    try:
        for event in stream:
            if isinstance(event, Batch):
                yield from bytes(event.data).splitlines()
                if time.monotonic() > deadline:
                    stream.finish()
                    return
    except StreamError as error:
        if error.code != "bad_file":  # That fails only the streams that ask for its records.
            raise


def _as_queried(key: str) -> str:
    """Returns it without the underscore that keeps it apart from a control record's key."""
    return key[1:] if re.fullmatch(r"__+(stream|cursor)", key) else key
