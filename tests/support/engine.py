"""These helpers drive the engine in process, as a transport does."""

import contextlib
import json
import time
from dataclasses import dataclass, field

from streamapi.config import Grant, User, make_config
from streamapi.engine.events import Batch, End, Idle
from streamapi.engine.formats import make_framing
from streamapi.engine.pages import open_page, read_page
from streamapi.engine.pool import FairPool
from streamapi.engine.prefetch import Workers
from streamapi.engine.service import Caller, Service
from streamapi.errors import StreamError
from tests.reference.values import strict_json
from tests.support.leftovers import AFTER_TEST

POOLS = {threads: FairPool(threads) for threads in (1, 2, 5)}


@dataclass
class Reply:
    """`lines` holds what a stream has sent so far, data and control records alike."""

    body: bytes = b""
    lines: list = field(default_factory=list)
    error: StreamError | None = None

    def add(self, buffers):
        text = b"".join(buffers)
        self.body += text
        # splitlines also cuts at U+2028 and the like, which must therefore be escaped.
        self.lines += map(strict_json, text.decode().splitlines())

    def control(self, name):
        return [line for line in self.lines if line.get("_stream") == name]

    @property
    def records(self):
        return self.control(None)

    @property
    def warnings(self):
        return [(line["code"], line["detail"]) for line in self.control("warning")]

    @property
    def cursor(self):
        return next(line["cursor"] for line in reversed(self.lines) if line.get("_stream") in STOPS)


STOPS = ("start", "checkpoint", "end", "error")


class Reading:
    """A test steps this open stream by hand."""

    def __init__(self, engine, caller, options):
        self._framing, self.stream = engine.service.open_stream(
            caller, "feed", options, make_framing
        )
        if options.get("follow"):
            AFTER_TEST.callback(self.stream.close)
        self.reply = Reply()
        self.reply.add(self._framing.start(self.stream.first_cursor))
        self.is_over = False

    def step(self):
        try:
            event = self.stream.step()
        except StreamError as error:
            event = self.reply.error = error
            self.reply.add(self._framing.error(error))
        if isinstance(event, Batch):
            self.reply.add(self._framing.batch(event))
        elif isinstance(event, End):
            self.reply.add(self._framing.end(event))
        if isinstance(event, End | StreamError):
            self.is_over = True
            self.stream.close()
        return event

    def run_until(self, is_done=lambda: False):
        deadline = time.monotonic() + 30
        while not self.is_over and not is_done():
            assert time.monotonic() < deadline, "the stream is stuck"
            if isinstance(event := self.step(), Idle):
                self.stream.wait(event, longest=0.002)
        return self.reply


class Engine:
    """It serves one dataset. A `grant` is a dict; without one, everything is open."""

    def __init__(self, folder, dataset=None, *, threads=2, block_bytes=1 << 20, limits=None):
        tables = {
            "server": {"limits": limits or {}},
            "datasets": {"feed": {"kind": "feed", "path": "*.tsv*", **(dataset or {})}},
        }
        self.service = Service(make_config(tables, folder), Workers(POOLS[threads], block_bytes))
        self.source = self.service.datasets["feed"].source

    def caller(self, grant):
        if grant is None:
            return self.service.owner()
        return Caller("user", User(grants={"feed": Grant.model_validate(grant)}))

    def open(self, grant=None, **query):
        return Reading(self, self.caller(grant), query)

    def read(self, grant=None, **query):
        return self.open(grant, **query).run_until()

    def records(self, grant=None, **query):
        reply = self.read(grant, **query)
        assert reply.error is None
        return reply.records

    def refusal(self, grant=None, **query):
        try:
            self.open(grant, **query).stream.close()
        except StreamError as error:
            return error
        raise AssertionError(f"{query} was accepted")

    def pages(self, grant=None, **asked):
        """Yields each page's records, until one says that it is the last."""
        while True:
            stream = open_page(self.service, self.caller(grant), "feed", asked)
            with contextlib.closing(stream):
                page = read_page(stream)
            yield json.loads(page.json_array())
            if not page.has_more:
                return
            asked["cursor"] = page.cursor

    def catch_up(self, reading):
        """Steps a follower until it stands at the present end of the data, or has failed."""
        end = self.source.end()
        return reading.run_until(lambda: reading.stream.position == end)
