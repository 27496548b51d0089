"""Tells files that start alike from each other, and from copies of one file.

A file's identity is a digest of its header and first record, its *origin*. Files that share one
climb a ladder: each *rung* is a digest of more of the file's lines, and a file takes the first rung
that no other file has reached. Rungs depend on content alone, and each says which rung it is:

    the origin's first two bytes | the rung's number: 1 byte | digest: 5

So a process that has seen other files, and chosen another rung, still finds the file for a cursor.
A file whose lines run out before it differs from the others is known by a label as well.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from streamapi.config import DatasetSettings
from streamapi.errors import StreamError
from streamapi.sources.cursor import Space
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.order import is_counted, is_rotation_of, without_compression
from streamapi.sources.files.stored import Moved, StoredFile

# The lines that each rung covers. Rung 0 is the origin.
_LINES = (1, *range(2, 65), *(1 << power for power in range(7, 40)))
_LABELLED = 255
_STEP = 64 << 10
_COMPARED_BYTES = 1 << 20


class Identities:
    def __init__(self, opener: Opener, settings: DatasetSettings) -> None:
        self._opener = opener
        self._is_live = settings.live
        self._secret = hashlib.sha256(settings.cursor_secret.encode()).digest()
        # Where the file that had an identity went when a second one reached it. No file takes
        # such an identity again, lest the first one's cursors lead into it.
        self.heirs: dict[bytes, bytes] = {}
        self._copies: dict[bytes, list[StoredFile]] = {}
        self._taken: dict[StoredFile, bytes] = {}
        self._by_hint: dict[bytes, set[StoredFile]] = defaultdict(set)
        self.touched: set[bytes] = set()

    def clear(self) -> None:
        self._copies, self._taken, self._by_hint = {}, {}, defaultdict(set)

    def of(self, stored: StoredFile) -> bytes | None:
        return self._taken.get(stored)

    def chosen(self, identity: bytes) -> StoredFile | None:
        """Returns the copy to read: the one that is furthest from being an archive."""
        return min(
            self._copies.get(identity, ()),
            key=lambda copy: (
                copy.storage.is_remote,
                copy.facts.is_compressed,
                -copy.stamp.size,
                len(copy.path),
                copy.path,
            ),
            default=None,
        )

    def add(self, stored: StoredFile, *, is_growing: bool, rung: int = 0) -> bytes | None:
        """Returns None for a growing file that does not differ from the others yet."""
        while True:
            identity = self._identity(stored, rung, is_growing=is_growing)
            if identity is None:
                if is_growing:
                    return None
                identity = self._labelled(stored)
                # Two labels may be the same, but two paths never are.
                if (first := self.chosen(identity)) and not self._are_copies(stored, first):
                    identity = self._digest(stored, _LABELLED, identity + _encoded(stored.name))
                break
            if identity not in self.heirs:
                first = self.chosen(identity)
                if first is None or self._are_copies(stored, first):
                    break
                if is_growing and not self._identity(stored, rung + 1, is_growing=True):
                    return None
                self._displace(identity, first, rung + 1)
            rung += 1
        self._copies.setdefault(identity, []).append(stored)
        self._taken[stored] = identity
        self._by_hint[identity[:2]].add(stored)
        self.touched.add(identity)
        return identity

    def remove(self, stored: StoredFile) -> None:
        if identity := self._taken.pop(stored, None):
            self._copies[identity].remove(stored)
            if not self._copies[identity]:
                del self._copies[identity]
            self._by_hint[identity[:2]].discard(stored)
            if not self._by_hint[identity[:2]]:
                del self._by_hint[identity[:2]]
            self.touched.add(identity)

    def labelled(self, files: Iterable[StoredFile]) -> dict[object, bytes]:
        """Returns the identities that rest on a label, for `record_heirs` to use afterwards."""
        return {
            (stored.stamp.inode, stored.facts.origin, trait): identity
            for stored in files
            if (identity := self.of(stored)) not in (None, stored.facts.origin)
            if identity and identity[2] == _LABELLED
            for trait in (stored.path, stored.stamp.modified_ns)
        }

    def record_heirs(self, labelled: dict[object, bytes], files: Iterable[StoredFile]) -> None:
        """Such a file's identity changes when it is renamed, or grows a line of its own."""
        for stored in files if labelled else ():
            for trait in (stored.path, stored.stamp.modified_ns):
                old = labelled.get((stored.stamp.inode, stored.facts.origin, trait))
                if old and old not in self._copies and (new := self.of(stored)):
                    self.heirs.pop(new, None)
                    self.heirs[old] = new

    def candidates(self, identity: bytes) -> list[tuple[StoredFile, bytes]]:
        """Returns the files that another process may know by this identity, each with ours."""
        number = identity[2] if len(identity) == 8 else 0
        if not (0 < number < len(_LINES) or number == _LABELLED):
            return []
        return [(stored, self._taken[stored]) for stored in self._by_hint.get(identity[:2], ())]

    def answers_to(self, stored: StoredFile, identity: bytes) -> bool:
        if identity[2] != _LABELLED:
            return self._identity(stored, identity[2], is_growing=False) == identity
        labelled = self._labelled(stored)
        named = self._digest(stored, _LABELLED, labelled + _encoded(stored.name))
        return identity in (labelled, named)

    def _displace(self, identity: bytes, first: StoredFile, rung: int) -> None:
        copies = list(self._copies[identity])
        for stored in copies:
            self.remove(stored)
        heir = self.add(first, is_growing=False, rung=rung)
        assert heir
        self.heirs[identity] = heir
        for stored in copies:
            if stored is not first:
                self.add(stored, is_growing=False, rung=rung)

    def _identity(self, stored: StoredFile, rung: int, *, is_growing: bool) -> bytes | None:
        """Returns None where the file has too few lines."""
        if rung == 0:
            return stored.facts.origin
        if len(stored.rungs) < rung and stored.rungs[-1:] != (b"",):
            wanted = max(2, 2 * rung if rung < 32 else rung)
            stored.rungs = tuple(itertools.islice(self._climb(stored), wanted))
        identity = stored.rungs[rung - 1] if rung <= len(stored.rungs) else b""
        # The last rung may cover fewer lines than it will once the file has grown.
        if is_growing and rung > 63 and not self._identity(stored, rung + 1, is_growing=False):
            return None
        return identity or None

    def _climb(self, stored: StoredFile) -> Iterator[bytes]:
        """Yields each rung after the origin, and then an empty one."""
        digest, count, rung, rest = hashlib.blake2b(), 0, 1, b""
        whole_lines = digest.digest()
        for data in self._content(stored):
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                digest.update(line + b"\n")
                count += 1
                if count == _LINES[rung]:
                    yield self._digest(stored, rung, digest.digest())
                    rung += 1
            whole_lines = digest.digest() if lines else whole_lines
            if len(rest) > _STEP:
                digest.update(rest[:-1])
                rest = rest[-1:]
        # Only in a live dataset can the rest of a line be yet to come.
        if rest and not self._is_live:
            digest.update(rest + b"\n")
            count, whole_lines = count + 1, digest.digest()
        if count > _LINES[rung - 1]:
            yield self._digest(stored, rung, whole_lines)
        yield b""

    def _labelled(self, stored: StoredFile) -> bytes:
        """Rotation hands a counted name on to another file, but keeps the time of writing."""
        base = without_compression(stored.path).rpartition("/")[2]
        label = str(stored.stamp.modified_ns) if is_counted(stored.path) else base
        return self._digest(stored, _LABELLED, _encoded(label))

    def _digest(self, stored: StoredFile, rung: int, text: bytes) -> bytes:
        origin = stored.facts.origin
        assert origin
        digest = hashlib.blake2b(origin + text, digest_size=5, key=self._secret)
        return origin[:2] + bytes([rung]) + digest.digest()

    def _content(self, stored: StoredFile) -> Iterator[bytes]:
        """Yields what follows the header, as far as it can be read."""
        handle = self._opener.handle(stored)
        content, raw = handle.content()
        header = stored.facts.first_address if stored.facts.space == Space.BYTES.value else 0
        try:
            with handle.naming_faults(raw):
                while data := content.read1(_STEP):
                    yield data[header:]
                    header = max(0, header - len(data))
        except StreamError as error:
            if error.code == "data_changed":
                raise Moved(stored.path) from None
            if error.code != "bad_file":  # A stream that reads so far will report that.
                raise

    def _are_copies(self, one: StoredFile, other: StoredFile) -> bool:
        """A file that is taken for a copy goes unread, so there must be a reason to expect one."""
        if one.stamp.inode == other.stamp.inode:
            return True
        if one.storage.is_remote != other.storage.is_remote:
            names = sorted(("/" + without_compression(each.name) for each in (one, other)), key=len)
            if names[1].endswith(names[0]) and self._agree(one, other):
                return True
        if without_compression(one.path) == without_compression(other.path):
            return True
        for archive, source in ((one, other), (other, one)):
            if (
                archive.facts.is_compressed > source.facts.is_compressed
                or archive.storage.is_remote > source.storage.is_remote
                or (self._is_live and is_rotation_of(archive.path, source.path))
            ) and self._identity(archive, 1, is_growing=False):
                return self._start(source).startswith(self._start(archive))
        return False

    def _agree(self, one: StoredFile, other: StoredFile) -> bool:
        shorter, longer = sorted(map(self._start, (one, other)), key=len)
        return longer.startswith(shorter)

    def _start(self, stored: StoredFile) -> bytes:
        start = bytearray()
        for data in self._content(stored):
            start += data
            if len(start) >= _COMPARED_BYTES:
                break
        return bytes(start[:_COMPARED_BYTES])


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
