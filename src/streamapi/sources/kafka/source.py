"""Serves a Kafka topic whose messages are lines of a feed, or JSON objects."""

from pathlib import Path

from streamapi import _native
from streamapi.config import DatasetSettings, KafkaSettings
from streamapi.sources.base import Hints, Layout
from streamapi.sources.cursor import BEGINNING, Position, interleaved
from streamapi.sources.kafka.continuity import continued
from streamapi.sources.kafka.cursor import Offsets, read_offsets
from streamapi.sources.kafka.reader import KafkaReader
from streamapi.sources.kafka.topic import Extent, Topic
from streamapi.sources.parsers import line_parser

# This many messages before the place that the time index gives are read, to see if it is right.
_SAMPLE_MESSAGES = 100
_SAMPLE_BYTES = 256 << 10
_TYPICAL_MESSAGE_BYTES = 512

_LAYOUT = Layout((), is_exhaustive=False)


class KafkaSource:
    def __init__(self, settings: DatasetSettings, kafka: KafkaSettings, folder: Path) -> None:
        self._topic = Topic(kafka, folder)
        self._time_field = settings.time
        self._max_time_lead = kafka.max_time_lead
        self._parser = line_parser(settings)

    def layout(self) -> Layout:
        return _LAYOUT

    def open(self, position: Position, hints: Hints, *, follow: bool = False) -> KafkaReader:
        extent, first = self._locate(position)
        start = first.position if position == BEGINNING else position
        if hints.since is not None:
            first = self._skip_to(hints.since, first, extent)
        goal = first._replace(next=extent.end)
        return KafkaReader(self._topic, self._parser, start, first, goal)

    def end(self, hints: Hints | None = None) -> Position:
        extent = self._topic.extent()
        return extent.at(extent.end).position

    def before(self, position: Position, distance: int) -> Position:
        extent, offsets = self._locate(position)
        if len(offsets.next) > 1:
            raise interleaved()
        offset = offsets.next[0] - distance // _TYPICAL_MESSAGE_BYTES
        return Position(position.prefix, offset) if offset > extent.first[0] else BEGINNING

    def order_of(self, position: Position) -> tuple[str, int]:
        if position.is_interleaved:
            raise interleaved()
        return "", -1 if position == BEGINNING else position.address

    def _locate(self, position: Position) -> tuple[Extent, Offsets]:
        given = None if position == BEGINNING else read_offsets(position)
        extent = self._topic.extent()
        return extent, continued(self._topic, given, extent) if given else extent.at(extent.first)

    def _skip_to(self, since: float, first: Offsets, extent: Extent) -> Offsets:
        """Skips past what Kafka's timestamps rule out, unless the records' own times belie them."""
        if sum(extent.end) - sum(first.next) <= _SAMPLE_MESSAGES:
            return first
        indexed = self._topic.offsets_at(since - self._max_time_lead, extent)
        cut = first._replace(next=list(map(max, first.next, indexed)))
        sample = [max(a, b - _SAMPLE_MESSAGES) for a, b in zip(first.next, cut.next, strict=True)]
        return first if self._has_record_since(since, first._replace(next=sample), cut) else cut

    def _has_record_since(self, since: float, first: Offsets, goal: Offsets) -> bool:
        assert self._time_field is not None
        plan = _native.Plan()
        plan.time = plan.add_field(self._time_field, raw=True)
        plan.query.since = since
        reader = KafkaReader(self._topic, self._parser, first.position, first, goal)
        while pending := reader.next(_SAMPLE_BYTES):
            if (block := pending().block) and _native.select(plan, block, _native.Sink()).records:
                return True
        return False
