"""This writer is a feed's worst: it stops in mid-line, rotates, and compresses old files."""

import gzip
import itertools


class FeedWriter:
    """Rotates to a new name each time or, with `renames`, as logrotate does.

    `contents` holds what each file was given, oldest first. Each method yields after every change
    on disk, so that its caller decides what happens in between.
    """

    def __init__(self, folder, rng, *, renames):
        self.contents = [b""]
        self._folder = folder
        self._rng = rng
        self._renames = renames

    def write(self, lines, rotations, most_lines=6):
        rng = self._rng
        cuts = [0, *sorted(rng.sample(range(1, len(lines)), rotations)), len(lines)]
        for begin, end in itertools.pairwise(cuts):
            text = b"".join(lines[begin:end])
            if end < len(lines) and rng.random() < 0.5:
                text += b"n\ttorn\tpedigree\tpublic"
            step = most_lines * len(text) // (end - begin)
            while text:
                size = rng.randint(1, step)
                self.append(text[:size])
                text = text[size:]
                yield
            if end < len(lines):
                yield from self._rotate()

    def append(self, text):
        with self._path(0).open("ab") as file:
            file.write(text)
        self.contents[-1] += text

    def _path(self, age):
        if self._renames:
            return self._folder / (f"feed.tsv.{age}" if age else "feed.tsv")
        return self._folder / f"feed-{len(self.contents) - age}x.tsv"

    def _rotate(self):
        for age in reversed(range(len(self.contents))) if self._renames else ():
            for suffix in ("", ".gz"):
                if (old := with_suffix(self._path(age), suffix)).exists():
                    old.rename(with_suffix(self._path(age + 1), suffix))
                    yield
        self.contents.append(b"")
        self.append(b"")
        yield
        if len(self.contents) > 2 and self._rng.random() < 0.7:
            yield from self._compress(self._path(2))

    def _compress(self, plain):
        packed = gzip.compress(plain.read_bytes(), 1)
        for size in (0, self._rng.randrange(2, len(packed)), len(packed)):
            with_suffix(plain, ".gz").write_bytes(packed[:size])
            yield
        plain.unlink()
        yield


def with_suffix(path, suffix):
    return path.with_name(path.name + suffix)
