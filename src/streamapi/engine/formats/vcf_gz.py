"""`format=vcf.gz` is the text of `format=vcf` in BGZF."""

from isal import isal_zlib

from streamapi import bgzf
from streamapi.engine.events import Batch, End
from streamapi.engine.formats.framing import Buffer
from streamapi.engine.formats.vcf import Vcf
from streamapi.errors import StreamError

_LEVEL = 2


class VcfGz(Vcf):
    """Only a complete stream has the end block."""

    media_type = "application/gzip"
    is_shareable = False
    is_compressed = True
    _held = b""  # text that does not yet fill a block

    def start(self, cursor: str) -> list[Buffer]:
        return self._blocks(super().start(cursor))

    def batch(self, batch: Batch) -> list[Buffer]:
        # Blocks that ended with each batch would tell where the hidden records lie.
        may_hold = not (self.has_control or self.query.follow)
        return self._blocks(super().batch(batch), may_hold)

    def end(self, end: End) -> list[Buffer]:
        return [*self._blocks(super().end(end)), bgzf.END]

    def error(self, error: StreamError) -> list[Buffer]:
        return self._blocks(super().error(error))

    def _blocks(self, buffers: list[Buffer], may_hold: bool = False) -> list[Buffer]:
        text = memoryview(b"".join([self._held, *buffers]))
        size = len(text) - (len(text) % bgzf.BLOCK_TEXT if may_hold else 0)
        self._held = bytes(text[size:])
        return [bgzf.compress(text[:size], _LEVEL, isal_zlib)] if size else []
