"""The C++ core. The headers under native/ say what each part does."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Literal

from typing_extensions import Buffer as _BufferProtocol

def available_kernels() -> list[str]: ...
def release_unused_memory() -> None: ...
def share_one_heap() -> None: ...
def current_kernel() -> str: ...
def use_kernel(name: str) -> None: ...
def encode_cursor(prefix: bytes, address: int) -> str: ...
def parse_time(text: str | bytes, order: DateOrder = ..., unit: TimeUnit = ...) -> float | None: ...

class Buffer(_BufferProtocol):
    """Padded, uninitialised bytes; fill them through a memoryview."""

    def __init__(self, size: int) -> None: ...
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def find_newline(self, start: int) -> int: ...

class Type:
    name: str
    __members__: ClassVar[dict[str, Type]]

class TimeUnit:
    __members__: ClassVar[dict[str, TimeUnit]]

class DateOrder:
    unknown: ClassVar[DateOrder]
    day_first: ClassVar[DateOrder]
    month_first: ClassVar[DateOrder]
    def __int__(self) -> int: ...

class Parser:
    date_order: DateOrder
    time_unit: TimeUnit

class CellParser(Parser):
    def set_type(self, field: str, type: Type) -> None: ...
    def add_extract(self, field: str, origin: str, word: int) -> None: ...

ROW_BYTES: int

def column_extremes(footer: bytes, column: int) -> list[tuple[bytes, bytes] | None]: ...
def row_filler() -> Buffer: ...
def needed_columns(plan: Plan, names: list[str], sends: bool) -> list[str]: ...

class WantedTexts:
    def __init__(self, texts: frozenset[str]) -> None: ...

class ColumnarParser(CellParser):
    def __init__(self, batch: object) -> None: ...
    def keep_only(self, column: int, texts: WantedTexts) -> int: ...

class FeedParser(CellParser): ...
class JsonlParser(CellParser): ...

class TableParser(CellParser):
    is_ragged: bool
    comments: Sequence[str]
    nulls: Sequence[str]
    def __init__(
        self, columns: Sequence[str], width: int, delimiter: str, is_packed: bool
    ) -> None: ...
    def set_marks(self, decimal: str, thousands: str) -> None: ...

class Quoting:
    is_aligned: bool
    def __init__(
        self,
        *,
        delimiter: str,
        width: int,
        line_bytes: int,
        has_quotes: bool,
        is_aligned: bool,
        is_ragged: bool,
        escape: str,
        escapes_bare_cells: bool,
        comments: Sequence[str],
    ) -> None: ...

def has_quoting(lines: Buffer, end: int, quoting: Quoting) -> bool: ...
def pack_rows(
    lines: Buffer,
    end: int,
    quoting: Quoting,
    parser: Parser,
    prefix: bytes,
    address: int,
) -> tuple[Block | None, int]: ...

class Block:
    begin: int
    end: int
    def __init__(
        self,
        buffer: Buffer,
        begin: int,
        end: int,
        parser: Parser,
        prefix: bytes,
        segments: Sequence[tuple[int, int]],
    ) -> None: ...
    def slice(self, begin: int, end: int) -> Block: ...
    def address_of(self, offset: int, /) -> int: ...
    def address_after(self, line_end: int, /) -> int: ...
    def offset_after(self, address: int, /) -> int: ...
    def parse_once(self) -> None: ...

class TopicMatcher:
    def subscribe(self, pattern: str, subscriber: int) -> None: ...
    def unsubscribe(self, pattern: str, subscriber: int) -> None: ...
    def lookup(self, topic: str) -> list[int]: ...

class PedigreeEvaluator:
    def __init__(self, sources: Sequence[str], granted: Sequence[str]) -> None: ...
    def accepts(self, pedigree: str, views: str = "") -> bool: ...
    def accepts_many(self, pedigrees: list[str], views: list[str]) -> list[bool]: ...

class Operator:
    equal: ClassVar[Operator]
    not_equal: ClassVar[Operator]
    less: ClassVar[Operator]
    less_or_equal: ClassVar[Operator]
    greater: ClassVar[Operator]
    greater_or_equal: ClassVar[Operator]
    glob: ClassVar[Operator]

class Expression:
    @staticmethod
    def compare(
        field: int, operator: Operator, literals: Sequence[str], quoted: bool, /
    ) -> Expression: ...
    @staticmethod
    def has(field: int, /) -> Expression: ...
    @staticmethod
    def all_of(terms: Sequence[Expression], /) -> Expression: ...
    @staticmethod
    def any_of(terms: Sequence[Expression], /) -> Expression: ...
    @staticmethod
    def negate(term: Expression, /) -> Expression: ...
    @staticmethod
    def any_item(list: int, term: Expression, /) -> Expression: ...
    @staticmethod
    def all_items(list: int, term: Expression, /) -> Expression: ...
    @staticmethod
    def count_items(
        list: int, term: Expression, operator: Operator, bound: float, /
    ) -> Expression: ...

class Membership:
    def __init__(self, literals_or_lines: Sequence[str] | bytes, /) -> None: ...
    def test(self, field: int, operator: Operator, /) -> Expression: ...

class KindRules: ...

class Roster:
    def __init__(self, names: Sequence[str]) -> None: ...

class SpreadKind:
    unknown: SpreadKind
    one: SpreadKind
    fixed: SpreadKind
    per_alt: SpreadKind
    per_allele: SpreadKind
    per_genotype: SpreadKind
    by_allele_name: SpreadKind
    by_change: SpreadKind

class Spread:
    def __init__(
        self, kind: SpreadKind, place: int = 0, number_place: int | None = None
    ) -> None: ...

class Regions:
    def __init__(self, regions: Sequence[tuple[str, int, int]]) -> None: ...

class Consent:
    def __init__(
        self,
        *,
        least_count: int,
        withholds_rare: bool,
        hides_names: bool,
        named: Sequence[int],
        withdrawn: Sequence[str],
        shown_info: tuple[bool, frozenset[str]],
    ) -> None: ...
    def hides_name_in(self, text: str, cohort: Roster) -> bool: ...

class VcfParser(Parser):
    """A declaration is a key's type, and whether it is a list."""

    is_ragged: bool
    subfields: dict[str, int]
    def __init__(
        self,
        info: dict[str, tuple[Type, bool]],
        calls: dict[str, tuple[Type, bool]],
        info_spreads: dict[str, Spread],
        call_spreads: dict[str, Spread],
        samples: Roster,
        has_percent_escapes: bool,
    ) -> None: ...
    def abridged(self) -> VcfParser: ...

class SampleList:
    """A trio is its child, mother and father, each as a place in `columns`, sex and affected."""

    def __init__(
        self,
        cohort: Roster,
        columns: Sequence[int],
        trios: Sequence[Sequence[tuple[int, str, str]]],
    ) -> None: ...

class VariantRules(KindRules):
    hides_lengths: bool
    is_subset: bool
    def __init__(
        self,
        *,
        shown: Sequence[str],
        permitted: Sequence[int],
        recounts: bool,
        carriers_only: bool,
        sent: Sequence[str],
        info_keys: tuple[bool, frozenset[str]],
        call_keys: tuple[bool, frozenset[str]],
        chosen: Sequence[int],
        regions: Sequence[Regions],
    ) -> None: ...
    def set_cohort(self, cohort: Roster, consent: Consent | None) -> None: ...
    def set_lists(self, asked: SampleList, permitted: SampleList) -> None: ...

class Ga4ghSink(Sink):
    def __init__(self, cursors: bool, set_id: str, call_sets: Sequence[bytes]) -> None: ...

def abridge(block: Block, address: int, longest_line: int) -> tuple[bytes, bytes]: ...
def join_sites(
    stretches: Sequence[tuple[int, bytes, bytes]], parser: VcfParser, prefix: bytes
) -> Block: ...
def find_contigs(block: Block) -> set[bytes]: ...

class Filter:
    where: Expression | None
    needle: str
    since: float | None
    until: float | None
    def set_topics(self, patterns: Sequence[str], /) -> None: ...

class Plan:
    is_restricted: bool
    doubtful_from: float | None
    skimmed_needle: str
    skimmed: list[int]
    tested: set[str]
    witnesses: Filter
    time: int | None
    key: int | None
    topic: list[int | str]
    throttled: Expression | None
    longest_line: int
    hidden: set[str]
    allowed: set[str] | None
    orders_fields: bool
    kind_rules: KindRules | None
    grant: Filter
    query: Filter
    def copy(self) -> Plan: ...
    def hides(self, name: str) -> bool: ...
    def add_field(self, name: str, raw: bool) -> int: ...
    def set_projection(self, names: Sequence[str], /) -> None: ...
    def set_pedigrees(self, evaluator: PedigreeEvaluator, /) -> None: ...
    def set_shard(self, index: int, count: int, /) -> None: ...

class Sight:
    nothing: ClassVar[Sight]
    some: ClassVar[Sight]
    most: ClassVar[Sight]
    whole: ClassVar[Sight]

class Mask:
    def __init__(self, plan: Plan, projects: bool) -> None: ...
    def sight(self, path: str, root_size: int) -> Sight: ...

class Stage:
    """A rule that depends on earlier records or on the clock; see native/select/stage.hpp."""

class Throttle(Stage):
    held_bytes: int
    def __init__(self, seconds: float, max_lateness: float, of_grant: bool) -> None: ...

class Pace(Stage):
    horizon: float
    excuses_next: bool

class Delay(Stage):
    FARTHEST_LEAD: ClassVar[float]
    def __init__(self, seconds: float) -> None: ...

class Latest(Stage):
    held_bytes: int
    def absorb(self, keys: KeySink, prefix: bytes, reached: int) -> None: ...
    def close(self) -> None: ...
    def has_any(self, prefix: bytes, after: int, until: int) -> bool: ...
    def position_before(self, count: int) -> tuple[bytes, int] | None: ...

class SealedCursors:
    """Only one thread at a time may use it. It calls `seal` when a sink first needs a cursor."""

    def __init__(self, block: Block, seal: Callable[[bytes, bytes], tuple[str, bytes]]) -> None: ...

class Sink:
    sealed_cursors: SealedCursors | None
    def take(self) -> bytes | memoryview: ...

class KeySink(Sink):
    """`take` gives the sink itself, whose length is the bytes that it holds."""

    def __init__(self, key: int) -> None: ...
    def __len__(self) -> int: ...

class NdjsonSink(Sink):
    def __init__(self, cursors: bool) -> None: ...

class EventSink(Sink):
    def __init__(self, cursors: bool, id_suffix: str) -> None: ...

class Encoding:
    def control(self, event_field: int, fields: Sequence[object]) -> bytes:
        """Encodes an Event. A field is None, a bool, int, float or str, or a list of str."""

PROTOBUF: Encoding
FLATBUFFERS: Encoding
THRIFT: Encoding

class BatchSink(Sink):
    def __init__(self, encoding: Encoding, cursors: bool) -> None: ...

class FirehoseFeed(Stage):
    """One connection's rules and state; see native/stages/firehose.hpp."""

    shows_time: bool
    events: Expression | None
    flights: Expression | None
    boxes: Expression | None
    is_arrival: Expression | None
    is_position: Expression | None
    seconds_between: float
    start: float | None
    pitr: int
    has_met_time: bool
    too_long: int

class FirehoseSink(Sink):
    def __init__(self, feed: FirehoseFeed) -> None: ...

class DictSink(Sink):
    """It makes records into dicts. `take` gives the sink itself."""

    def __init__(self, cursors: bool, loads: Callable[[bytes], object]) -> None: ...
    def __len__(self) -> int:
        """The length is in bytes, as that of other sinks' results is."""

    def next_dicts(self) -> list[dict[str, object]]: ...

class CsvLayout:
    with_cursors: bool
    escapes_formulas: bool
    joins_lists: bool
    def __init__(self) -> None: ...
    def add(self, path: str, elements: int | None = None) -> None: ...
    def row_of(self, texts: Sequence[str]) -> str: ...

class CsvSink(Sink):
    def __init__(self, layout: CsvLayout) -> None: ...

class ArrowShape:
    @staticmethod
    def map(key: ArrowShape, value: ArrowShape) -> ArrowShape: ...
    @staticmethod
    def stored_as(type: object) -> ArrowShape: ...
    @staticmethod
    def scalar(type: Type) -> ArrowShape: ...
    @staticmethod
    def list(element: ArrowShape) -> ArrowShape: ...
    @staticmethod
    def struct(members: Sequence[tuple[str, ArrowShape]]) -> ArrowShape: ...

class ArrowSink(Sink):
    """It fills one record batch. `take` gives the sink itself."""

    def __init__(self, shape: ArrowShape, for_variants: bool) -> None: ...
    def __len__(self) -> int: ...
    def export(self) -> object:
        """Gives the `arrow_array` capsule, which takes the records with it."""

class OutlineSink(Sink):
    has_unparsed: bool
    def __init__(self, plan: Plan, place: Sequence[int] | None) -> None: ...
    def times(self) -> tuple[float, float]: ...
    def places(self) -> dict[bytes, tuple[float, float]]: ...
    def key_filter(self, most_bytes: int) -> bytes: ...

class Summary:
    count: int
    def __init__(self, measures: Sequence[str]) -> None: ...
    def absorb(self, sink: SummarySink, /) -> None: ...
    def answers(self, most_values: int, /) -> list[Sequence[object]]: ...

class SummarySink(Sink):
    """`take` gives the sink itself. Its length is 0, as none of it is sent."""

    def __init__(
        self,
        summary: Summary,
        fields: Sequence[int],
        own: Expression,
        versus: Expression,
        /,
    ) -> None: ...

_Value = str | bytes | int | float

class _Sketch:
    def update(self, values: Iterable[_Value]) -> None: ...

class HyperLogLog(_Sketch):
    def __init__(self, precision: int = 16) -> None: ...
    def merge(self, other: HyperLogLog) -> None: ...
    def estimate(self) -> tuple[int, int]: ...

class CountMin(_Sketch):
    def __init__(self, error: float = 0.0002, heavy_hitters: int = 4096) -> None: ...
    def count(self, value: _Value) -> int: ...
    def top(self, n: int = 10) -> list[tuple[str, int, int]]: ...

class MinHash(_Sketch):
    def __init__(self, size: int = 4096) -> None: ...
    def merge(self, other: MinHash) -> None: ...
    def similarity(self, other: MinHash) -> tuple[float, float]: ...

class _Membership(_Sketch):
    def seen(self, values: Iterable[_Value]) -> list[bool]: ...
    def __contains__(self, value: _Value, /) -> bool: ...

class BloomFilter(_Membership):
    def __init__(self, capacity: int, error: float = 0.001) -> None: ...

class ScalableBloomFilter(_Membership):
    def __init__(self, capacity: int = 10_000, error: float = 0.001) -> None: ...

class CountingBloomFilter(_Membership):
    def __init__(self, capacity: int, error: float = 0.001) -> None: ...
    def remove(self, values: Iterable[_Value]) -> None: ...

class StableBloomFilter(_Membership):
    def __init__(self, window: int, error: float = 0.001) -> None: ...

class InverseBloomFilter(_Membership):
    def __init__(self, capacity: int) -> None: ...

class KeyProbe:
    def __init__(self, keys: Sequence[str]) -> None: ...
    def may_be_in(self, key_filter: bytes, /) -> bool: ...

class VcfSink(Sink): ...

# A line's offset, a field, a cause, and a sample's column or -1.
_Fault = tuple[int, str, str, int]

class CellChecks:
    reports_doubts: bool
    opens_misfits: bool
    paths: list[str]
    def __init__(
        self,
        longest_line: int,
        required: Sequence[str],
        types: dict[str, Type],
        time: str | None,
        opened: Sequence[str],
    ) -> None: ...
    def run(self, block: Block, /) -> tuple[list[_Fault], list[tuple[int, str, bytes]]]: ...

class VariantChecks:
    def __init__(
        self,
        longest_line: int,
        looks_at_info: bool,
        looks_at_samples: bool,
        info: dict[str, tuple[str, str, bool]],
        calls: dict[str, tuple[str, str, bool]],
    ) -> None: ...
    def run(self, block: Block, /) -> list[_Fault]: ...

class Notice:
    code: Literal["malformed_line", "invalid_utf8", "not_a_number", "not_a_time"]
    offset: int
    detail: str
    line: bytes  # a malformed one, with its newline

class Outcome:
    met: list[int]
    witnesses: int
    first_witness_names: list[bytes]
    stop: Literal["block_end", "full", "limit", "wait", "end", "malformed"]
    consumed: int
    records: int
    denied: int
    next_time: float | None
    admitted: int
    notices: list[Notice]
    # The first line's offset, the field, how many records, and the cause.
    losses: list[tuple[int, bytes, int, str]]
    def addresses(self, block: Block, /) -> list[int]:
        """Gives the address after each record."""
    def end_of(self, record: int) -> tuple[int, int]:
        """Gives where a record ends in the sink's output, and in the block."""

def select(
    plan: Plan,
    block: Block,
    sink: Sink,
    begin: int = 0,
    limit: int | None = None,
    look_ahead: bool = False,
    stop_at_malformed: bool = False,
    stages: Sequence[Stage] = (),
    end: int = ...,
    watched: Sequence[int] = ...,
    is_costly: bool = False,
    seconds: float = ...,
) -> Outcome: ...

TEXT_MESSAGE_BYTES: int

class Envelope:
    bare: ClassVar[Envelope]
    chunked: ClassVar[Envelope]
    text_message: ClassVar[Envelope]
    binary_message: ClassVar[Envelope]

class Budget:
    def start(self) -> None: ...
    def charge(self, bytes: int) -> bool: ...

class Tally:
    records: int
    bytes: int
    denied: int
    sent_at: float
    unmet: list[int]
    witnesses: int

class RoundReport:
    passed_over: list[int]
    costly: list[int]
    shortfalls: list[tuple[bytes, list[tuple[int, int]]]]
    relayed: list[tuple[int, bytes]]

class Fanout:
    def __init__(self, threads: int) -> None: ...
    def add_audience(
        self,
        id: int,
        plan: Plan,
        sink: Sink,
        patterns: Sequence[str],
        checkpoint: int,
        warned: Sequence[Notice],
        stages: Sequence[Stage],
    ) -> Tally: ...
    def remove_audience(self, id: int) -> None: ...
    def search(self, id: int, fields: Sequence[int], enough: int) -> None: ...
    def add_socket(self, id: int, socket: int, envelope: Envelope) -> None: ...
    def remove_socket(self, id: int, socket: int) -> None: ...
    def set_relayed(self, id: int, is_relayed: bool) -> None: ...
    def run(
        self,
        topics: Plan,
        blocks: Sequence[tuple[Block, SealedCursors | None]],
        checkpoints: dict[int, bytes],
        time: float,
    ) -> RoundReport: ...

def line_times(plan: Plan, block: Block) -> list[tuple[float, int]]: ...
def median_time(plan: Plan, block: Block, end: int) -> float | None: ...
def find_subscribers(plan: Plan, block: Block, matcher: TopicMatcher) -> list[int] | None: ...
