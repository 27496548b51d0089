"""Tells a file that was appended to from one that was rewritten."""

from typing import NamedTuple

from zlib_ng import zlib_ng

from streamapi.sources.files.handle import Handle

_SAMPLES = 16
_SAMPLE_BYTES = 1024


class Fingerprint(NamedTuple):
    """Holds checksums of the first `size` bytes as they are stored."""

    size: int = 0
    whole: int = 0
    sampled: int = 0

    def extended(self, handle: Handle, size: int) -> "Fingerprint":
        """Leaves the samples to `with_samples`."""
        return Fingerprint(
            size, zlib_ng.crc32(handle.read(self.size, size - self.size), self.whole)
        )

    def with_samples(self, handle: Handle) -> "Fingerprint":
        return self._replace(sampled=_sample(handle, self.size))

    def samples_match(self, handle: Handle) -> bool:
        return _sample(handle, self.size) == self.sampled


def _sample(handle: Handle, size: int) -> int:
    length = min(size, _SAMPLE_BYTES)
    offsets = ((size - length) * number // _SAMPLES for number in range(_SAMPLES + 1))
    return zlib_ng.crc32(b"".join(handle.read(offset, length) for offset in offsets))
