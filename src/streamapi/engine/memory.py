"""A process's streams, pages and summaries share one budget of memory.

Each has a `Holding`, to which it reports what it holds. What can be done with less, such as
reading ahead, keeps within the holding's `allowance`, which shrinks as the room does. What cannot
is paid for by the user who holds most: first their new requests are refused, and then their
largest streams are ended.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from streamapi.errors import StreamError, copy_of

# This much of the room is kept from the heaviest user's new requests.
_RESERVED_SHARE = 1 / 8
# Once this much is in use, streams do without what only saves bytes on the wire.
_SPARE_SHARE = 1 / 2


@dataclass(slots=True)
class _Account:
    """This has those of one user's holdings that are not empty."""

    size: int = 0
    holdings: set["Holding"] = field(default_factory=set)


class MemoryBudget:
    def __init__(self, most: Callable[[], int]) -> None:
        self._read_most = most
        self.most = most()
        self.total = 0
        self._lock = threading.Lock()
        self._accounts: dict[str, _Account] = {}

    def admit(self, owner: str, evict: Callable[[StreamError], None]) -> "Holding":
        """`evict` is called, on any thread, if what is held must be given up."""
        self.most = self._read_most()  # A reload may have changed it.
        if self.total > self.most * (1 - _RESERVED_SHARE):
            with self._lock:
                if self._accounts and self._accounts.get(owner) is self._heaviest():
                    raise self._refusal()
        return Holding(self, owner, evict)

    def _heaviest(self) -> _Account:
        return max(self._accounts.values(), key=lambda account: account.size)

    def _refusal(self) -> StreamError:
        detail = f"the server's buffer_bytes of {self.most} are used up, and you hold the most"
        return StreamError("server_stream_limit", detail)

    def _resize(self, holding: "Holding", size: int) -> None:
        if size == holding.size:
            return
        if (account := self._accounts.get(holding.owner)) is None:
            account = self._accounts[holding.owner] = _Account()
        account.size += size - holding.size
        self.total += size - holding.size
        holding.size = size
        if size:
            account.holdings.add(holding)
        else:
            account.holdings.discard(holding)
            if not account.holdings:
                del self._accounts[holding.owner]

    def _make_room(self) -> list["Holding"]:
        """Returns those that must go. Their bytes count as free from now on."""
        evicted = []
        while self.total > self.most:
            largest = max(self._heaviest().holdings, key=lambda holding: holding.size)
            # Or a line near line_bytes could never be sent.
            if largest.size == self.total and sum(largest.kept.values()) <= self.most:
                break
            self._resize(largest, 0)
            largest.refusal, largest.is_closed = self._refusal(), True
            evicted.append(largest)
        return evicted


class Holding:
    """This is one stream's part of the `MemoryBudget`. Only the stream's owner calls it."""

    __slots__ = ("_evict", "_memory", "_passing", "is_closed", "kept", "owner", "refusal", "size")

    def __init__(
        self, memory: MemoryBudget, owner: str, evict: Callable[[StreamError], None]
    ) -> None:
        self.owner = owner
        self.size = 0
        self.kept: dict[str, int] = {}
        self.refusal: StreamError | None = None
        self.is_closed = False
        self._passing: dict[str, int] = {}
        self._memory = memory
        self._evict: Callable[[StreamError], None] | None = evict

    @property
    def most(self) -> int:
        return self._memory.most

    @property
    def allowance(self) -> int:
        """Returns a fair part of the free room: by user first, and then by stream."""
        memory = self._memory
        account, users = memory._accounts.get(self.owner), len(memory._accounts)
        sharers = users * (len(account.holdings) + (not self.size)) if account else users + 1
        return max(0, memory.most - memory.total + self.size) // max(1, sharers)

    def keep(self, purpose: str, size: int) -> None:
        """Sets the size of some state that the stream cannot do without. Raises if refused."""
        self._set(self.kept, purpose, size)
        if self.refusal and size:
            raise copy_of(self.refusal)

    def afford(self, purpose: str, size: int) -> bool:
        """Takes on something that it could do without, but only while there is room to spare."""
        memory = self._memory
        if has_room := memory.total + size <= memory.most * _SPARE_SHARE:
            self.carry(purpose, size)
        return has_room

    def carry(self, purpose: str, size: int) -> None:
        """Sets the size of some data that is on its way. A refusal comes only through `evict`."""
        self._set(self._passing, purpose, size)

    def close(self) -> None:
        with self._memory._lock:
            self._memory._resize(self, 0)
            self.is_closed, self._evict = True, None

    def _set(self, sizes: dict[str, int], purpose: str, size: int) -> None:
        if not (growth := size - sizes.get(purpose, 0)):
            return
        memory = self._memory
        with memory._lock:
            sizes[purpose] = size
            if self.is_closed:
                return
            memory._resize(self, self.size + growth)
            if growth < 0 or memory.total <= memory.most:
                return
            evicted = memory._make_room()
        for holding in evicted:
            if (evict := holding._evict) and holding.refusal:
                evict(holding.refusal)
