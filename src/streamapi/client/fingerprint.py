"""Every connection of a stream must agree with the first on samples, header and columns."""

import hashlib

import orjson

from streamapi.errors import StreamError


def terms_changed(what: str) -> StreamError:
    detail = f"the stream now differs in its {what} from how it began, so the rest would not fit"
    return StreamError("terms_changed", f"{detail}; the grant or the data has changed", retry=False)


class Fingerprint:
    """Keeps digests, so that a download's state is small and names no sample."""

    def __init__(self, digests: dict[str, str] | None = None) -> None:
        self.digests = dict(digests or {})

    def pin(self, what: str, value: bytes | list[str] | None) -> None:
        """The first value under a name is kept, and any other is then an error."""
        text = value if isinstance(value, bytes) else orjson.dumps(value)
        digest = hashlib.sha256(text).hexdigest()[:32]
        if self.digests.setdefault(what, digest) != digest:
            raise terms_changed(what)
