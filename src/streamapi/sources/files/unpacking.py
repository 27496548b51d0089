"""Keeps a plain file out of a dataset while it is only the start of the archive beside it."""

from collections.abc import Mapping

from streamapi.errors import StreamError
from streamapi.sources.files.decompressor import Decompressor, finish
from streamapi.sources.files.opener import Opener
from streamapi.sources.files.order import COMPRESSION_SUFFIXES, without_compression
from streamapi.sources.files.stored import StoredFile
from streamapi.sources.storage import Denied

_COMPARED_BYTES = 256
_MOST_KEPT_OPEN = 16

Changes = Mapping[str, StoredFile | None]


class Unpacking:
    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self.held: dict[str, StoredFile] = {}
        # By an archive's path, it and a plain file that is no part of it, however that may grow.
        self._outgrown: dict[str, tuple[StoredFile, StoredFile]] = {}
        # Each look goes on from the last, so an archive is read once however long it takes.
        self._contents: dict[StoredFile, Decompressor] = {}

    def sift(self, changes: Changes, files: Mapping[str, StoredFile]) -> Changes:
        """Returns the changes with such files as gone, and with those that no longer are such."""

        def present(path: str) -> StoredFile | None:
            return changes[path] if path in changes else self.held.get(path) or files.get(path)

        sifted, held = dict(changes), dict(self.held)
        for path in {without_compression(path) for path in changes if path.startswith("/")}:
            was_held = held.pop(path, None)
            if not (plain := present(path)):
                continue
            archives = filter(None, (present(path + suffix) for suffix in COMPRESSION_SUFFIXES))
            if any(self._is_short(plain, archive) for archive in archives):
                sifted[path], held[path] = None, plain
            elif was_held:
                sifted[path] = plain
        self.held = held
        for path in changes:
            if not changes[path]:
                self._outgrown.pop(path, None)
        wanted = [each for each in self._contents if without_compression(each.path) in held]
        self._contents = {each: self._contents[each] for each in wanted[-_MOST_KEPT_OPEN:]}
        return sifted

    def _is_short(self, plain: StoredFile, archive: StoredFile) -> bool:
        # An archive that is being made is the newer, and tools end by making the two times equal.
        is_newer = plain.stamp.modified_ns > archive.stamp.modified_ns
        if not (is_newer and plain.stamp.size and archive.facts.is_compressed):
            return False
        if (last := self._outgrown.get(archive.path)) and last[0] is archive:
            was, now = last[1].stamp, plain.stamp
            if was.inode == now.inode and was.size <= now.size:
                return False
        try:
            is_short = self._goes_on(archive, plain)
        except StreamError as error:
            self._contents.pop(archive, None)
            if error.code != "bad_file" and not isinstance(error, Denied):
                raise
            is_short = False
        if is_short:
            self._outgrown.pop(archive.path, None)
        else:
            self._outgrown[archive.path] = archive, plain
        return is_short

    def _goes_on(self, archive: StoredFile, plain: StoredFile) -> bool:
        """Tells whether the archive has the plain file's end in the same place, and then more."""
        size, handle = plain.stamp.size, self._opener.handle(archive)
        if handle.compression() == "gzip":
            stated = int.from_bytes(handle.read(archive.stamp.size - 4, 4), "little")
            if stated == size:
                return False
        start = max(0, size - _COMPARED_BYTES)
        end = self._opener.handle(plain).read(start, size - start)
        content = self._contents.setdefault(archive, Decompressor(handle))
        finish(content.seek(start))
        text = b""
        while len(text) <= len(end) and (more := content.read(len(end) + 1 - len(text))):
            text += more
        return len(text) > len(end) and text.startswith(end)
