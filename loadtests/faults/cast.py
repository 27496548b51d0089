"""Who reads the feed. To try another transport, grant or query, add a row."""

from dataclasses import dataclass
from enum import Enum, auto

from loadtests.faults import transports
from loadtests.faults.terms import SOURCES, Terms
from loadtests.faults.transports import Transport, ndjson


class Habit(Enum):
    FOLLOWS = auto()
    POLLS = auto()  # reads to the end, and later from there on
    REPLAYS = auto()  # reads from the beginning to the end, again and again
    JOINS = auto()  # follows from `now` or its query's `last`, afresh after each cut
    REWINDS = auto()  # follows, and resumes from the time of its last record


@dataclass(frozen=True)
class Role:
    name: str
    transport: Transport
    habit: Habit
    terms: Terms
    dataset: str = "feed"


ALL = Terms({"sources": SOURCES})
PUBLIC = Terms({"sources": ["public"], "hide": ["reg", "pad"]})
UNITED = Terms(
    {"sources": SOURCES[:2], "where": "ident ~ UAL*", "hide": ["reg"]},
    condition=lambda record: record["ident"].startswith("UAL"),
)
CIVIL = Terms(
    {"sources": ["public", "acars"], "where": "not ident ~ GOV*", "fields": ["n", "alt", "pad"]},
    condition=lambda record: not record["ident"].startswith("GOV"),
)
HIGH = Terms(
    {"sources": SOURCES, "hide": ["pad"]},
    {"where": ["alt > 20000"], "fields": ["n", "reg"]},
    lambda record: int(record["alt"]) > 20000,
)
POSITIONS = Terms(
    {"sources": SOURCES},
    {"topics": ["position.*"], "shard": "0/2"},
    lambda record: record["type"] == "position",
)
THINNED = Terms({"sources": SOURCES[:2], "hide": ["pad"], "every": 1})
DELAYED = Terms({**UNITED.grant, "delay": "1s"}, condition=UNITED.condition)
LATE_PUBLIC = Terms({**PUBLIC.grant, "delay": "1s"})
CURRENT = Terms(UNITED.grant, {"latest": True}, UNITED.condition)
RECENT = Terms(PUBLIC.grant, {"last": 5})

# `lines` has the feed's files without its pedigrees, so that one reader can get every view.
WITNESS = Role("witness", ndjson("identity"), Habit.FOLLOWS, Terms(), dataset="lines")
READERS = [
    Role("plain", ndjson("identity"), Habit.FOLLOWS, ALL),
    Role("zstd", ndjson("zstd"), Habit.FOLLOWS, UNITED),
    Role("gzip", ndjson("gzip"), Habit.FOLLOWS, POSITIONS),
    Role("thinned", ndjson("identity"), Habit.FOLLOWS, THINNED),
    Role("joiner", ndjson("identity"), Habit.JOINS, PUBLIC),
    Role("replayer", ndjson("zstd"), Habit.REPLAYS, PUBLIC),
    Role("sse", transports.sse, Habit.FOLLOWS, PUBLIC),
    Role("pages", transports.pages, Habit.POLLS, HIGH),
    Role("websocket", transports.websocket, Habit.FOLLOWS, CIVIL),
    Role("grpc", transports.grpc_call, Habit.FOLLOWS, UNITED),
    Role("firehose", transports.firehose, Habit.REWINDS, PUBLIC),
    Role("delayed", ndjson("identity"), Habit.FOLLOWS, DELAYED),
    Role("delayed-pages", transports.pages, Habit.POLLS, LATE_PUBLIC),
    Role("latest", transports.sse, Habit.FOLLOWS, CURRENT),
    Role("latest-replayer", ndjson("identity"), Habit.REPLAYS, CURRENT),
    Role("last", transports.websocket, Habit.JOINS, RECENT),
    Role("client", transports.python_client, Habit.FOLLOWS, CIVIL),
    Role("client-polling", transports.python_client, Habit.POLLS, ALL),
]
